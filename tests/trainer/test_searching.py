from types import SimpleNamespace

import pytest

from prunery.trainer.searching import _has_stopped_gaining


@pytest.mark.parametrize(
    ("rate_step", "gain", "stops"),
    [(0.025, 0.004, True), (0.025, 0.04, False), (0.004, 0.007, False)],
)
def test_a_search_stops_where_real_steps_save_no_time(rate_step, gain, stops):
    steps = [
        SimpleNamespace(
            passed=True,
            phase="search",
            repeated=False,
            rate=0.1 + at * rate_step,
            removed=0.2 + at * gain,
        )
        for at in range(3)
    ]
    assert _has_stopped_gaining(steps) == stops
