import numpy as np
import pytest
from scipy import stats

from benchlock_runner.scoring.estimates import Estimate


def estimate(values, groups=None):
    groups = range(len(values)) if groups is None else groups
    return Estimate.of([str(group) for group in groups], list(map(float, values)), [1.0] * len(values))


@pytest.mark.parametrize(("right", "total"), [(0, 10), (10, 10), (1, 1), (7, 20), (1156, 1838)])
def test_independent_right_or_wrong_items_get_wilsons_interval(right, total):
    expected = stats.binomtest(right, total).proportion_ci(method="wilson")
    assert estimate([1] * right + [0] * (total - right)).share_interval() == pytest.approx(tuple(expected))


def test_a_loss_gets_students_interval():
    losses = np.random.default_rng(0).exponential(3, 15)
    assert estimate(losses).interval() == pytest.approx(tuple(stats.ttest_1samp(losses, 0).confidence_interval()))


def test_copies_within_a_group_add_no_certainty():
    values = [1, 0, 1, 1, 0] * 20
    copied = estimate(np.repeat(values, 6), np.repeat(range(100), 6))
    assert copied.share_interval() == pytest.approx(estimate(values).share_interval(), abs=0.003)


def test_averaging_two_views_of_the_same_items_adds_no_certainty():
    first, others = estimate([1, 0] * 50), estimate([1, 0] * 50, range(100, 200))
    widths = [np.ptp(entry.share_interval()) for entry in (first, Estimate.mean([first, first], [1, 1]))]
    assert widths[1] == pytest.approx(widths[0], rel=0.03)
    assert np.ptp(Estimate.mean([first, others], [1, 1]).share_interval()) == pytest.approx(
        widths[0] / 2**0.5, rel=0.03
    )


@pytest.mark.parametrize("kind", ["grouped", "fractional"])
def test_intervals_cover_the_truth_about_95_times_in_100(kind):
    random, covered = np.random.default_rng(1), 0
    for _ in range(1500):
        skills = random.beta(1.4, 0.6, 40)
        sample = (
            estimate(random.random(200) < skills.repeat(5), np.arange(200) // 5)
            if kind == "grouped"
            else estimate(skills)
        )
        low, high = sample.share_interval()
        covered += low <= 0.7 <= high
    assert 0.93 <= covered / 1500 <= 0.97


def test_a_small_member_with_a_perfect_score_still_widens_a_mean():
    mean = Estimate.mean([estimate([1] * 5), estimate([1, 0] * 500, range(5, 1005))], [1, 1])
    assert mean.share_interval()[0] < 0.62
    assert Estimate.mean([estimate([0] * 5), estimate([0] * 5, range(5, 10))], [1, 1]).share_interval()[1] > 0.25
