import pytest

from bpsearch.report.text import number, prose_with, tick


@pytest.mark.parametrize(
    ("value", "in_full", "as_tick"),
    [
        (0.0, "0.0000", "0"),
        (0.25, "0.2500", "0.25"),
        (-53.271, "-53.27", "-53.271"),
        (999.96, "1000", "999.96"),
        (533_000.0, "533,000", "533,000"),
        (2_500_000.0, "2,500,000", "2.5M"),
        (3e15, "3\N{MULTIPLICATION SIGN}10¹⁵", "3\N{MULTIPLICATION SIGN}10¹⁵"),
        (0.00123456, "0.001235", "0.00123456"),
        (-1.5e-7, "-1.5\N{MULTIPLICATION SIGN}10⁻⁷", "-1.5\N{MULTIPLICATION SIGN}10⁻⁷"),
    ],
)
def test_numbers_of_any_size_can_be_read(value, in_full, as_tick):
    assert (number(value), tick(value)) == (in_full, as_tick)


def test_right_to_left_text_is_set_apart_in_a_sentence():
    prose = prose_with(["שאלה 1", "<b>"])
    assert prose("Left out שאלה 1, תל אביב and <b>.") == "Left out <bdi>שאלה 1</bdi>, <bdi>תל אביב</bdi> and &lt;b&gt;."
