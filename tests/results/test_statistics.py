"""Intervals agree with SciPy's t tests."""

import math

import pytest
from scipy import stats

from splitbed.results.statistics import mean_interval, paired_difference, paired_gain_percent


def test_the_interval_of_a_mean():
    values = [3.1, 2.4, 5.0, 4.2, 3.3]
    interval = mean_interval(values)
    assert (interval.low, interval.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_pairing_finds_a_small_difference_under_large_seed_effects():
    baseline, values = [10, 200, 90, 400], [11.0, 201.2, 90.9, 401.1]
    difference = paired_difference(values, baseline)
    expected = stats.ttest_rel(values, baseline).confidence_interval()
    assert (difference.low, difference.high) == pytest.approx(expected)
    assert difference.excludes_zero


def test_one_pair_gives_no_interval():
    difference = paired_difference([5, math.nan], [3, 4])
    assert (difference.mean, difference.count) == (2, 1)
    assert math.isnan(difference.half_width)
    assert not difference.excludes_zero


def test_rounding_error_is_no_difference():
    assert not paired_difference([0.1 + 0.2] * 3, [0.3] * 3).excludes_zero


def test_a_gain_is_the_paired_difference_in_percent_of_the_baseline():
    # Savings of 10, 20 and 30 from a mean of 200. The t value for three pairs is 4.3027.
    gain = paired_gain_percent([90, 180, 270, math.nan], [100, 200, 300, 9000])
    assert (gain.mean, gain.count) == (10, 3)
    assert (gain.low, gain.high) == pytest.approx((10 - 12.421, 10 + 12.421), abs=1e-3)


def test_lower_is_a_gain_below_zero_too():
    assert paired_gain_percent([-15, -15], [-10, -10]).mean == 50


def test_a_baseline_of_zero_gives_no_gain_but_one_seed_at_zero_does():
    assert math.isnan(paired_gain_percent([1, 2], [0, 0]).mean)
    assert paired_gain_percent([1, 1], [0, 8]).mean == 75
