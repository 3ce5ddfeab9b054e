import csv
import os
import re
import zipfile

import pytest
from browser import PHONE, browser, page, scrolls_sideways  # noqa: F401
from playwright.sync_api import expect
from samples import columns, write_csv
from serving import ENDLESS, PATIENCE, table_bytes

from bpsearch.storage.exports.model_file import read_model

MARKUP = "<img src=x onerror=alert(1)>"
SLOW = {"timeout": PATIENCE * 1000}
PLACES = """() => [...document.querySelectorAll("input, select, textarea, button, a")]
  .filter((control) => control.checkVisibility() && !control.closest(".messages, #studies, #report"))
  .map((control) => control.getBoundingClientRect())
  .map(({ left, top }) => [left, top + scrollY])"""


@pytest.fixture
def tab(page, service):  # noqa: F811
    page.context.set_default_timeout(SLOW["timeout"])
    page.goto(service.link)
    says(page.locator("#studies"), "done")
    return page


def says(locator, text):
    expect(locator).to_contain_text(text, **SLOW)


def choose(tab, label, name, content):
    tab.get_by_label(label, exact=True).set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def press(tab, name):
    tab.get_by_role("button", name=name).click()


def downloaded(tab, button):
    with tab.expect_download() as download:
        press(tab, button)
    return download.value


def test_from_a_file_to_predictions(service, tab):
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    assert "token" not in tab.url
    table = columns()
    table[MARKUP] = table.pop("a")
    choose(tab, "Table", "sample.csv", table_bytes(table))
    says(tab.locator("#reading"), "It has 5 columns")
    press(tab, "Start the search")
    says(tab.locator("#reading .error"), "Choose the column to predict")
    tab.get_by_label("Column to predict").select_option("y")
    tab.get_by_label("Group by").select_option("town")
    tab.get_by_label("Metric").select_option("roc_auc")
    says(tab.locator("#reading"), "classification of 2 classes, scored by roc_auc")
    says(tab.get_by_role("listitem").filter(has_text=MARKUP), "numeric")

    tab.get_by_label("Time budget").fill("soon")
    tab.keyboard.press("Enter")
    says(tab.locator("#reading .error"), 'expected a time such as "30s"')
    expect(tab.get_by_label("Time budget")).to_be_focused(**SLOW)
    tab.get_by_label("Time budget").fill("0.3s")
    tab.get_by_label("Name", exact=True).fill(f"企鹅 {MARKUP}")
    tab.get_by_label("Data keys").fill("ignore = colour")
    press(tab, "Start the search")  # At once, while the key is still to be checked.

    says(tab.locator("#state"), "finished")
    study = service.study(f"企鹅 {MARKUP}")
    assert {*study["data"]["ignored"]} >= {"colour"} and "town" in study["data"]["split"]
    says(tab.locator("#best"), f"{study['validation']:.4f}"[:-1])
    says(tab.locator("#picks tr", has=tab.locator(".finished")), study["recommended"])
    assert tab.locator("#chart circle").count() > 0
    says(tab.frame_locator("#frame").locator("header"), "sample.csv")
    download = downloaded(tab, "Download best as safetensors")
    assert download.suggested_filename == "企鹅_img_src_x_onerror_alert_1_-best.safetensors"
    assert read_model(download.path()).n_parameters == study["picks"]["best"]["n_parameters"]

    choose(tab, "New rows", "new.csv", table_bytes({"id": ["x1", "x2"], MARKUP: [-3, 3], "b": [1, "lost"]}))
    tab.get_by_label("id", exact=True).check()
    press(tab, "Download predictions")
    press(tab, 'Set missing = ["lost"]')
    with downloaded(tab, "Download predictions").path().open() as file:
        assert [(row["id"], row["prediction"]) for row in csv.DictReader(file)] == [("x1", "no"), ("x2", "yes")]
    assert tab.locator("img").count() == 0
    assert all(url.startswith((service.address, "blob:", "data:")) for url in requests)

    tab.set_viewport_size(PHONE)
    tab.once("dialog", lambda dialog: dialog.accept())
    assert not scrolls_sideways(tab)
    press(tab, "Delete")
    expect(tab.get_by_role("heading", name="New study")).to_be_focused(**SLOW)
    assert [study["study"] for study in service.get("/studies").json()] == ["done"]


def test_two_targets_with_intervals(tab):
    table = columns("regression")
    content = table_bytes(table | {"twice": [2 * value for value in table["y"]]})
    choose(tab, "Table", "two.csv", content)
    tab.get_by_label("Column to predict").select_option("y")
    tab.get_by_label("Role of twice").select_option(label="Predict it too")
    tab.get_by_label("Time budget").fill("0.3s")
    press(tab, "Start the search")
    says(tab.locator("#setup-target"), "y, twice (regression)")
    says(tab.frame_locator("#frame").locator("#coverage"), "twice")

    choose(tab, "New rows", "new.csv", content)
    tab.get_by_label("Interval").select_option("0.9")
    with downloaded(tab, "Download predictions").path().open() as file:
        row = next(csv.DictReader(file))
    assert float(row["low_twice"]) < float(row["prediction_twice"]) < float(row["high_twice"])


def test_the_form_takes_suggestions_and_loose_keys_and_nothing_moves(tab):
    tab.set_viewport_size(PHONE)
    table = columns()
    table["a"][:2], table["leak"] = ["lost", "-999"], [f"was {label}" for label in table["y"]]
    choose(tab, "Table", "t.csv", table_bytes(table).replace(b",", b"!"))
    tab.get_by_label("Data keys").fill("separator = !\nmissing = lost\nmissing = -999\ngroup = town  # the same shop")
    says(tab.locator("#reading"), "It has 6 columns")
    places = tab.evaluate(PLACES)

    tab.get_by_label("Column to predict").select_option("y")
    says(tab.locator("#columns li").first, "numeric, 2 missing")
    says(tab.locator("#reading .summary"), "town")
    press(tab, 'Set ignore = ["leak"]')
    says(tab.locator("#columns li").last, "ignored")
    expect(tab.get_by_label("Role of leak")).to_have_value("ignore")
    tab.get_by_label("Role of b").select_option("ignore")
    tab.get_by_label("Role of colour").select_option("ignore")
    expect(tab.locator("#columns .ignored")).to_have_count(4, **SLOW)  # With the group's column.
    tab.get_by_label("Data keys").fill("separator = !\nsplit = ordred")
    says(tab.locator("#reading .error"), "Did you mean 'ordered'")
    assert tab.evaluate(PLACES) == places and not scrolls_sideways(tab)

    choose(tab, "Table", "other.csv", table_bytes())
    says(tab.locator("#reading"), "It has 5 columns")
    for label in ("Column to predict", "Data keys", "Role of b"):
        expect(tab.get_by_label(label)).to_have_value("")


def test_keys_are_read_as_typed(tab):
    parse = "async (text) => (await import('./static/scripts/keys.js')).parseKeys(text)"
    typed = "# All\nignore = ['a, b',\n  c d, 3]\nignore = e\nheader=false\nseparator = '#' # why\ndate_format = %d/%m"
    keys = {"ignore": ["a, b", "c d", 3, "e"], "header": False, "separator": "#", "date_format": "%d/%m"}
    assert tab.evaluate(parse, typed) == keys
    suggest = "async (text) => (await import('./static/scripts/keys.js')).suggestions(text, ['date_format', 'test'])"
    message = 'Set date_format = "%d/%m" or "%m/%d", x = 1, or test = 0.'
    assert tab.evaluate(suggest, message) == [["date_format", "%d/%m"], ["date_format", "%m/%d"], ["test", 0]]


def test_a_bad_or_changed_file_is_explained(tab, tmp_path):
    for content, words in {b"%PDF-1.7": "notes.csv is in PDF format", b"1" * 1_100_000: "over 1 MB"}.items():
        choose(tab, "Table", "notes.csv", content)
        says(tab.locator("#reading .error"), words)
    path = write_csv(tmp_path / "edited.csv", columns())
    tab.get_by_label("Table", exact=True).set_input_files(path)
    says(tab.locator("#reading"), "It has 5 columns")
    os.utime(write_csv(path, columns(n=200)), (0, 1000))
    tab.get_by_label("Column to predict").select_option("y")
    says(tab.locator("#reading .error"), "edited.csv has changed")
    tab.get_by_label("Table", exact=True).set_input_files(path)
    says(tab.locator("#reading"), "200 rows")


def test_a_study_is_shown_while_it_waits_and_gone_once_deleted(service, tab):
    service.submit("first", search=ENDLESS)
    service.submit("second", data={"ignore": "town"}, search={"time": 700, "trials": 2})
    tab.get_by_role("link", name="second").click()
    says(tab.locator("#state"), "queued")
    says(tab.locator("#setup"), re.compile(r"table\.csv.*y \(classification\).*36 test rows.*town.*700 s or 2", re.S))
    places = tab.evaluate(PLACES)
    service.delete("/studies/first")
    says(tab.locator("#state"), "finished")
    assert tab.evaluate(PLACES) == places

    tab.get_by_label("More time").fill("15m")
    press(tab, "Resume")
    says(tab.locator("#trouble"), "900 s in all")
    tab.get_by_label("More time").fill("10m")
    press(tab, "Resume")
    says(tab.locator("#setup-budget"), re.compile(r"^6\d\d s$"))

    service.delete("/studies/second")
    says(tab.locator("main"), "There is no study 'second'")
    assert tab.get_by_role("button").count() == 0


def test_shrinking_and_retraining(service, tab):
    service.submit("march", search={"trials": 2})
    tab.get_by_role("link", name="march").click()
    tab.get_by_label("Largest size in C").fill("4kB")
    tab.get_by_label("Time to spend").fill("0.3s")
    press(tab, "Shrink")
    says(tab.locator("#picks tr").last, "bytes")
    size = service.wait("march")["picks"]["shrunk"]["n_bytes"]
    assert size <= 4000
    says(tab.frame_locator("#frame").locator("#picks"), f"{size:,} bytes in C")
    with zipfile.ZipFile(downloaded(tab, "Download shrunk as C").path()) as archive:
        assert sorted(archive.namelist()) == ["model.c", "model.h"]

    table = columns(n=300, seed=1)
    choose(tab, "Old and new rows", "april.csv", table_bytes(table | {"a": [value + 3 for value in table["a"]]}))
    press(tab, "Retrain")
    says(tab.locator("#setup-parent"), re.compile(r"march: [\d.]+ then, [\d.]+ now, on 45 rows"))
    expect(tab.frame_locator("#frame").locator("#shifts bdi").first).to_have_text("a", **SLOW)


def test_back_and_a_new_tab_keep_their_place(service, tab):
    service.submit("other", search={"trials": 1})
    for name in ("done", "other"):
        tab.get_by_role("link", name=name).click()
        says(tab.frame_locator("#frame").locator("h1"), name)
        tab.evaluate("history.back()")
        expect(tab.get_by_role("heading", name="New study")).to_be_visible(**SLOW)
    second = tab.context.new_page()
    second.goto(f"{service.address}#study=done")
    says(second.locator("#study-name"), "done")
    assert second.evaluate("localStorage.length") == 0 and not tab.context.cookies()


def test_the_token_is_asked_for(service, page):  # noqa: F811
    token = service.link.partition("=")[2]
    page.goto(f"{service.address}#token={token[:8]}…")
    says(page.locator("#token-error"), "not this service's")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    says(page.locator("#studies"), "done")
