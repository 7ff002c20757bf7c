import numpy as np
import pytest

from prunery.search.budget import Threshold, Thresholds
from prunery.search.pass_mark import PassMark, paired_error, surely_missed
from prunery.search.score import Score
from prunery.spec.budget import Allowance

ONE_POINT = Allowance(maximal_absolute_accuracy_degradation=0.01)


def pair(samples, lost, gained):
    """A baseline at 90%, and a model that loses and gains these shares of the samples."""
    baseline = np.arange(samples) < 0.9 * samples
    model = baseline.copy()
    model[: round(lost * samples)] = False
    model[samples - round(gained * samples) :] = True
    return Score.of(baseline * 1.0), Score.of(model * 1.0)


def mark_for(baseline):
    return PassMark(Thresholds.of([ONE_POINT], [True], [baseline.value]), [baseline])


@pytest.mark.parametrize(
    ("samples", "disagreement", "margin"),
    [
        (100_000, 0.04, 0.00104),
        (100_000, 0.01, 0.00052),
        (25_000, 0.04, 0.00208),
        (500, 0.04, 0.005),
    ],
)
def test_the_margin_follows_the_split_and_the_disagreement(samples, disagreement, margin):
    baseline, model = pair(samples, disagreement / 2, disagreement / 2)

    assert mark_for(baseline).margins([model]) == [pytest.approx(margin, rel=0.01)]


def test_a_score_just_past_the_threshold_passes_only_without_the_margin():
    baseline, model = pair(2000, 0.028, 0.02)

    assert not mark_for(baseline).is_met([model])
    assert PassMark(mark_for(baseline).thresholds).is_met([model])


def test_without_samples_the_margin_is_the_largest():
    assert mark_for(Score(0.9)).margins([Score(0.9)]) == [0.005]


def test_a_statistic_has_about_the_error_of_the_mean_that_it_equals():
    means = pair(5000, 0.03, 0.02)
    statistics = (Score.of(score.rows, np.mean) for score in means)

    assert paired_error(*statistics) == pytest.approx(paired_error(*means), rel=0.35)


@pytest.mark.parametrize(
    ("lost", "seen", "is_sure"),
    [(0.08, 500, True), (0.012, 500, False), (0.08, 100, False), (0.08, 3000, False)],
)
def test_a_scoring_ends_early_only_when_the_first_samples_leave_no_doubt(lost, seen, is_sure):
    rng = np.random.default_rng(0)
    baseline = Score.of((rng.random(4000) < 0.9).astype(float))
    model = baseline.rows * (rng.random(4000) > lost)
    estimate = surely_missed(Threshold(Allowance(), True, baseline.value), baseline, model[:seen])
    assert estimate == (pytest.approx(model.mean(), abs=0.03) if is_sure else None)
