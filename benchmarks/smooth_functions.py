"""Six noise-free test functions from the literature on computer experiments, each with the ranges of its inputs."""

import numpy as np


def borehole(rw, r, tu, hu, tl, hl, length, kw):
    log_ratio = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log_ratio * (1 + 2 * length * tu / (log_ratio * rw**2 * kw) + tu / tl))


def otl_circuit(rb1, rb2, rf, rc1, rc2, beta):
    base, gain = 12 * rb2 / (rb1 + rb2), beta * (rc2 + 9)
    return ((base + 0.74) * gain + 11.35 * rf + 0.74 * rf * gain / rc1) / (gain + rf)


def piston(mass, area, v0, k, p0, ambient, t0):
    force, gas = p0 * area + 19.62 * mass - k * v0 / area, p0 * v0 * ambient / t0
    volume = area / (2 * k) * (np.sqrt(force**2 + 4 * k * gas) - force)
    return 2 * np.pi * np.sqrt(mass / (k + area**2 * gas / volume**2))


def wing_weight(area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint):
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    return 0.036 * area**0.758 * fuel**0.0035 * pressure**0.006 * shape * (load * gross) ** 0.49 + area * paint


def friedman(a, b, c, d, e):
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def ishigami(a, b, c):
    return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)


LOWS_AND_HIGHS = {
    borehole: ([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855], [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045]),
    otl_circuit: ([50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300]),
    piston: ([30, 0.005, 0.002, 1000, 90000, 290, 340], [60, 0.02, 0.01, 5000, 110000, 296, 360]),
    wing_weight: (
        [150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025],
        [200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08],
    ),
    friedman: ([0] * 5, [1] * 5),
    ishigami: ([-np.pi] * 3, [np.pi] * 3),
}


def sample(function, n_rows, seed):
    """Uniform random inputs, and the function's values."""
    lows, highs = LOWS_AND_HIGHS[function]
    x = np.random.default_rng(seed).uniform(lows, highs, (n_rows, len(lows)))
    return x, function(*x.T)
