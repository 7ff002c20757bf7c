import pytest

from prunery.search.budget import Threshold
from prunery.search.hurried import Clock, Hurry
from prunery.spec.progress import Step
from prunery.spec.settings import Settings

SETTINGS = Settings()
HURRY = Hurry(SETTINGS, Threshold(SETTINGS.allowances[0], True, baseline=0.9), noise=0.002)
EARLY, LATE = Clock(left=9, turn=0.4, share_left=0.9), Clock(left=3, turn=0.4, share_left=0.3)


def step(rate, metric, epochs=0.4):
    passed = metric >= 0.895
    fields = {"metric": metric, "threshold": 0.895, "passed": passed, "removed": rate}
    return Step(index=0, phase="search", rate=rate, step=0, epochs=epochs, **fields)


@pytest.mark.parametrize(
    ("steps", "clock", "rate", "epochs", "goes_on"),
    [
        ([], EARLY, 0.1, 0.4, False),
        ([step(0.2, 0.9)], EARLY, 0.4, 0.4, True),
        ([step(0.2, 0.9)], LATE, 0.304, 0.4, True),
        ([step(0.2, 0.89), step(0.2, 0.9, 0.8)], EARLY, 0.304, 0.8, True),
        ([step(0.1, 0.9), step(0.2, 0.894)], EARLY, 0.304, 0.4, True),
        ([step(0.2, 0.894)], EARLY, 0.2, 0.8, True),
        ([step(0.1, 0.9), step(0.2, 0.894)], LATE, 0.2, 0.8, True),
        ([step(0.2, 0.9), step(0.4, 0.89, 1)], LATE, 0.4, 3, True),
        ([step(0.2, 0.9), step(0.4, 0.8)], EARLY, 0.3, 0.4, False),
        ([step(0.2, 0.9), step(0.4, 0.89), step(0.4, 0.89, 0.8)], LATE, 0.3, 0.8, False),
        ([step(0.2, 0.9), step(0.22, 0.8)], EARLY, 0.22, 0.8, True),
    ],
    ids=[
        "the first",
        "a long stride after a quick pass",
        "a short one if that is late",
        "or after a slow pass",
        "on past a near miss",
        "but not before any pass",
        "nor late",
        "the last window takes all that is left",
        "back from a hopeless cut",
        "and from one that a second try has not mended",
        "unless there is no room",
    ],
)
def test_the_next_trial(steps, clock, rate, epochs, goes_on):
    trial = HURRY.upcoming(steps, clock)
    assert (trial.rate, trial.patience, trial.goes_on) == (rate, epochs, goes_on)


def test_it_ends_at_the_highest_rate():
    assert HURRY.upcoming([step(SETTINGS.search.maximal_compression_rate, 0.9)], EARLY) is None
