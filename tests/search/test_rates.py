import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from prunery.search.base import Result, SearchState, Trial
from prunery.search.rates import RateSearch
from prunery.search.schedule import exponential_rate
from prunery.spec.seams import SEARCHES
from prunery.spec.settings import Settings

UP = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
# The rates that NNCF 2.19 visits when a rate passes exactly if it is at most the first number.
NNCF_TRACES = [
    (0.47, {}, [*UP[:5], 0.45, 0.475], 0.45),
    (0.83, {}, [*UP, 0.85, 0.8, 0.825, 0.85], 0.825),
    (0.12, {}, [0.1, 0.2, 0.15, 0.1, 0.125], 0.1),
    (
        0.66,
        {"initial_compression_rate_step": 0.2, "minimal_compression_rate_step": 0.01},
        [0.1, 0.3, 0.5, 0.7, 0.6, 0.65, 0.7, 0.675, 0.65, 0.6625],
        0.65,
    ),
    (
        0.58,
        {"compression_rate_step_reduction_factor": 0.3, "minimal_compression_rate_step": 0.005},
        [*UP[:6], 0.57, 0.579, 0.588],
        0.579,
    ),
]
# NNCF returns a failing model in the first of these, and never tries the maximum in the last.
EDGE_TRACES = [
    (0.06, {}, [0.1, 0.0, 0.05, 0.1, 0.075, 0.05], 0.05),
    (0.01, {}, [0.1, 0.0, 0.05, 0.025, 0.0], 0.0),
    (0.93, {}, [*UP, 0.95, 0.9, 0.925, 0.95], 0.925),
    (1.0, {}, [*UP, 0.95], 0.95),
]


def walk(passes, search=None, compression=None):
    """A failed trial uses all of its patience, and a passing one none."""
    settings = Settings(search=search or {}, compression=compression or {})
    machine = SEARCHES.load(settings.search.mode)(settings, SearchState())
    trials = []
    while isinstance(trial := machine.upcoming(), Trial):
        passed = trial.rate <= machine.state.best_rate or passes(trial.rate)
        machine.tell(trial, Result(passed, 0 if passed else trial.patience))
        trials.append((trial, passed))
        assert len(trials) < 20_000
    return machine, trials


@pytest.mark.parametrize(("limit", "search", "rates", "result"), NNCF_TRACES + EDGE_TRACES)
def test_visits_the_recorded_rates(limit, search, rates, result):
    machine, trials = walk(lambda rate: rate <= limit, search)
    assert [trial.rate for trial, _ in trials[2:]] == rates
    assert machine.state.best_rate == result
    assert machine.stop_reason == ("maximal_rate" if limit == 1 else "minimal_step")


def test_initial_phase_follows_the_schedule_and_gives_the_target_what_is_left():
    _, trials = walk(lambda rate: False, compression={"target_rate": 0.62, "initial_rate": 0.05})
    initial = [(t.rate, t.patience) for t, _ in trials if t.phase == "initial"]
    assert initial == [(0.05, 1), (pytest.approx(1 - (0.95 * 0.38) ** 0.5), 1), (0.62, 3)]


def test_schedule_keeps_the_same_factor_each_epoch():
    kept = [1 - exponential_rate(0.2, 0.9, 3, epoch) for epoch in range(5)]
    assert kept == pytest.approx([0.8, 0.4, 0.2, 0.1, 0.1])


def test_schedule_ends_by_the_phases_last_epoch():
    _, trials = walk(lambda _: False, {"initial_training_phase_epochs": 2}, {"pruning_steps": 9})
    assert [t.rate for t, _ in trials if t.phase == "initial"] == [0.05, 0.1]


def test_learning_rate_shrinks_at_each_turn():
    _, trials = walk(lambda rate: rate <= 0.47, {"lr_reduction_factor": 0.1})
    assert [t.lr_scale for t, _ in trials[-3:]] == pytest.approx([1, 0.1, 0.01])


@pytest.mark.parametrize(
    ("passes", "reason"), [(True, "budget_met"), (False, "maximal_total_epochs")]
)
def test_early_exit_stays_at_the_target(passes, reason):
    machine, trials = walk(lambda _: passes, {"mode": "early_exit", "maximal_total_epochs": 40})
    assert [trial.phase for trial, _ in trials] == ["initial"] * 3
    assert machine.stop_reason == reason
    assert machine.state.epochs == (0 if passes else 40)


searches = st.fixed_dictionaries(
    {
        "initial_compression_rate_step": st.floats(0.01, 0.9),
        "compression_rate_step_reduction_factor": st.floats(0.01, 0.99),
        "minimal_compression_rate_step": st.floats(0.001, 0.5),
        "maximal_compression_rate": st.floats(0.1, 0.99),
        "maximal_total_epochs": st.integers(0, 60),
        "patience_epochs": st.integers(0, 4),
        "initial_training_phase_epochs": st.integers(0, 6),
    }
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(searches, st.randoms(use_true_random=True), st.floats(0, 1))
def test_ends_in_range_with_the_highest_passing_rate_whatever_passes(search, random, luck):
    machine, trials = walk(lambda _: random.random() < luck, search)
    assert all(0 <= trial.rate <= search["maximal_compression_rate"] for trial, _ in trials)
    assert machine.state.best_rate == max([t.rate for t, passed in trials if passed], default=0)
    assert machine.state.epochs <= search["maximal_total_epochs"]


def test_state_survives_json_at_every_step():
    _, expected = walk(lambda rate: rate <= 0.83)
    codec, stored = TypeAdapter(SearchState), b"{}"
    for trial, passed in expected:
        machine = RateSearch(Settings(), codec.validate_json(stored))
        assert machine.upcoming() == trial
        machine.tell(trial, Result(passed, 0 if passed else trial.patience))
        stored = codec.dump_json(machine.state)
