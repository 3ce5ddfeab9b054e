import pytest
from browser import PHONE, browser, page, scrolls_sideways  # noqa: F401
from playwright.sync_api import expect
from samples import columns, write_csv
from serving import PATIENCE, table_bytes

from bpsearch.storage.exports.model_file import read_model

MARKUP = "<img src=x onerror=alert(1)>"
SLOW = {"timeout": PATIENCE * 1000}


@pytest.fixture
def tab(page):  # noqa: F811
    page.set_default_timeout(SLOW["timeout"])
    return page


def says(locator, text):
    expect(locator).to_contain_text(text, **SLOW)


def test_from_upload_to_downloaded_model(service, tab, tmp_path):
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(service.link)
    says(tab.locator("#studies"), "done")
    assert "token" not in tab.url

    table = columns()
    table[MARKUP] = table.pop("a")
    tab.get_by_label("Table", exact=True).set_input_files(write_csv(tmp_path / "sample.csv", table))
    says(tab.locator("#reading"), "240 rows: regression")
    tab.get_by_label("Column to predict").select_option("y")
    says(tab.locator("#reading"), "classification of 2 classes")
    tab.get_by_label("Use town").press("Space")
    says(tab.get_by_role("row").filter(has_text="town"), "ignored")
    says(tab.get_by_role("row").filter(has_text=MARKUP), "numeric")

    for keys, place, words in (
        ("split = random", "#keys-error", "neither a study file"),
        ('split = "ordred"', "#keys-error", "Did you mean 'ordered'"),
        ('categorical = ["b"]', "#columns tr:first-child", "categorical"),
    ):
        tab.get_by_label("Data keys").fill(keys)
        tab.keyboard.press("Tab")
        says(tab.locator(place), words)

    tab.get_by_label("Time budget").fill("soon")
    tab.keyboard.press("Enter")
    says(tab.locator("#time-error"), 'expected a time such as "30s"')
    expect(tab.get_by_label("Time budget")).to_be_focused(**SLOW)
    for keys in ("ControlOrMeta+a", "1", "s", "Tab"):
        tab.keyboard.press(keys)
    tab.keyboard.type(MARKUP)
    tab.keyboard.press("Enter")

    says(tab.locator("#study-name"), MARKUP)
    says(tab.locator("#state"), "finished")
    best = service.study(MARKUP)["picks"]["best"]
    says(tab.locator("#best"), f"{best['validation']:.4f}"[:-1])
    assert tab.locator("#chart circle").count() > 0
    says(tab.frame_locator("#frame").locator("body"), MARKUP)
    with tab.expect_download() as download:
        tab.get_by_label("Download best as .safetensors").press("Enter")
    assert download.value.suggested_filename == "img_src_x_onerror_alert_1_-best.safetensors"
    model = read_model(download.value.path())
    assert (model.n_parameters, model.schema.names("ignored")) == (best["n_parameters"], ["town"])
    assert tab.locator("img").count() == 0
    assert all(url.startswith((service.address, "blob:", "data:")) for url in requests)

    with tab.expect_response("**/resume") as resumed:
        tab.get_by_role("button", name="Search as long again").click()
    assert resumed.value.ok

    tab.set_viewport_size(PHONE)
    assert not scrolls_sideways(tab)
    tab.once("dialog", lambda dialog: dialog.accept())
    tab.get_by_role("button", name="Delete").press("Enter")
    expect(tab.get_by_role("heading", name="New study")).to_be_focused(**SLOW)
    assert [study["study"] for study in service.get("/studies").json()] == ["done"]


def test_the_token_is_asked_for_and_a_bad_table_is_explained(service, tab):
    tab.goto(service.address)
    tab.get_by_label("Token").fill("wrong")
    tab.keyboard.press("Enter")
    says(tab.locator("#token-error"), "not this service's")
    tab.get_by_label("Token").fill(service.link.partition("=")[2])
    tab.keyboard.press("Enter")
    says(tab.locator("#studies"), "done")
    for content, words in {b"%PDF-1.7": "notes.csv is in PDF format", b"1" * 1_100_000: "over 1 MB"}.items():
        tab.get_by_label("Table", exact=True).set_input_files(
            {"name": "notes.csv", "mimeType": "text/csv", "buffer": content}
        )
        says(tab.locator("#table-error"), words)


def test_keys_settle_how_a_table_is_read(service, tab):
    tab.goto(service.link)
    content = table_bytes().replace(b",", b"!")
    tab.get_by_label("Table", exact=True).set_input_files({"name": "t.csv", "mimeType": "text/csv", "buffer": content})
    tab.get_by_label("Data keys").fill('separator = "!"')
    tab.keyboard.press("Tab")
    says(tab.locator("#reading"), "240 rows: classification")
