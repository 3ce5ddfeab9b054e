import numpy as np
import pytest

from bpsearch.model.heads import Truth, Values
from bpsearch.model.inputs.features import Features, RawRows

DAY = 86_400.0


def raw(*numbers, codes=None):
    n = len(numbers[0])
    coded = np.empty((n, 0), np.int32) if codes is None else codes.astype(np.int32)[:, None]
    return RawRows(Features(np.column_stack(numbers).astype(float), coded, ()))


def scale_of(rows, y, clocks=(), log_link=False):
    (scale,) = Values(metric="rmse", clocks=clocks).fit_scale(Truth(y, np.ones(len(y))), rows, log_link)
    return scale


def at_mean_level(scale, rows):
    """The prediction of a network that has learned nothing."""
    return scale.decode(np.full(len(rows.features), float(scale.link == "log")), rows, clip=True)


def test_an_exact_line_is_followed_far_beyond_its_rows():
    a, b, idle = np.random.default_rng(0).uniform(0, 10, (3, 40))
    scale = scale_of(raw(a, b, idle), 3 * a - 2 * b + 1)
    assert at_mean_level(scale, raw([100, -50], [5, 30], [1e9, np.nan])) == pytest.approx([291, -209])


def test_a_date_s_trend_is_found_under_seasons_and_shops():
    rng = np.random.default_rng(0)
    days, shops = np.repeat(np.arange(800), 5), np.tile(np.arange(5), 800)
    y = 0.02 * days + 10 * np.sin(2 * np.pi * days / 365.2425) + 50 * shops + rng.normal(0, 4, len(days))
    (trend,) = scale_of(raw(days * DAY, codes=shops), y, clocks=(0,)).trends
    assert trend.slope * DAY == pytest.approx(0.02, rel=0.1)


def test_counts_grow_by_a_factor_within_a_limit():
    days = np.arange(400.0)
    counts = np.random.default_rng(0).poisson(20 * np.exp(days / 200)).astype(float)
    near, far = at_mean_level(scale_of(raw(days), counts, clocks=(0,), log_link=True), raw([500, 1e9]))
    assert near == pytest.approx(20 * np.exp(2.5), rel=0.05)
    assert far < 25 * counts.max()


def test_zeros_do_not_flatten_the_growth_of_counts():
    days = np.arange(1500.0)
    counts = np.random.default_rng(0).poisson(0.5 * np.exp(days / 400)).astype(float)
    (trend,) = scale_of(raw(days), counts, clocks=(0,), log_link=True).trends
    assert trend.slope == pytest.approx(1 / 400, rel=0.1)


@pytest.mark.parametrize(
    ("shape", "noise", "clocks"),
    [(np.tanh, 0.01, ()), (np.abs, 0.01, ()), (np.positive, 2, ()), (np.tanh, 0.1, (0,)), (np.zeros_like, 1, (0,))],
)
def test_a_curve_that_levels_off_or_a_noisy_number_has_no_trend(shape, noise, clocks):
    rng = np.random.default_rng(0)
    x = rng.uniform(-4, 4, 500)
    assert scale_of(raw(x), shape(x) + rng.normal(0, noise, 500), clocks).trends == ()


def test_many_columns_on_few_rows_give_no_trend_by_chance():
    rng = np.random.default_rng(0)
    assert not any(scale_of(raw(*rng.random((30, 18))), rng.random(18)).trends for _ in range(20))


def test_noise_limits_how_far_a_wild_input_carries_a_prediction():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 500)
    assert 2 < at_mean_level(scale_of(raw(x), x + rng.normal(0, 0.05, 500)), raw([1e12]))[0] < 10


def test_twin_columns_share_one_trend_and_odd_columns_get_none():
    x = np.linspace(0, 1, 50)
    rows = raw(x, 2 * x, np.ones(50), np.full(50, np.nan), np.tile([1e308, -1e308], 25))
    assert len(scale_of(rows, 5 * x).trends) == 1


def test_the_range_leaves_room_for_a_tail_but_not_past_a_pile_or_zero():
    rng = np.random.default_rng(0)
    rows, normal = raw(rng.normal(size=1000)), rng.normal(size=1000)
    free, piled, positive = (scale_of(rows, y) for y in (normal, np.minimum(normal, 1), np.exp(normal / 2) - 0.1))
    assert free.low < -4
    assert free.high > 4
    assert (piled.high, positive.low) == (1, 0)
    assert scale_of(rows, normal, clocks=None).high == normal.max()
