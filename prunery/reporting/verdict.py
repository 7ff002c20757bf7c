"""A job's result in one sentence."""

from typing import NamedTuple

from prunery.reporting import units
from prunery.spec.report import Measurements, Report

# Two timings of one model differ by about this much, so a smaller change is no change.
NOTICEABLE_RATIO = 1.05

_TEST_OPINIONS = {
    "outside": "but the test split is outside the budget",
    "inconclusive": "but the test split cannot confirm it",
    "within": "and the test split agrees",
}


def verdict_sentence(report: Report) -> str:
    """What was gained, what it cost on validation, and what the test split thinks of that."""
    baseline, delivered = report.baseline, report.compressed
    name = units.metric_name(report.metric)

    def score(value: float | None) -> str:
        return units.score(value, report.metric)

    if report.outcome == "trained":
        model = delivered or baseline
        tested = "" if model.test is None else f" and {score(model.test)} on the test split"
        return (
            "The model was trained and not compressed: "
            f"its {name} is {score(model.validation)} on validation{tested}."
        )
    if delivered is None:
        return _why_there_is_no_model(report)
    if not report.has_budget:
        return (
            f"The model is {_gains(baseline, delivered)}, and its validation {name} went from "
            f"{score(baseline.validation)} to {score(delivered.validation)}."
        )
    opinion = "with no test split for a second opinion"
    if report.test_drop is not None:
        worst = report.test_verdict or "inconclusive"
        opinion = (
            f"{_TEST_OPINIONS[worst]} (from {score(baseline.test)} to {score(delivered.test)})"
        )
        opinion += ", though it was picked after that split had been read" * report.hindsight
    elif report.has_test_split:
        opinion = "and was not scored on the test split"
    return (
        f"The model is {_gains(baseline, delivered)}, "
        f"{'within' if _holds_on_validation(report) else 'outside'} the budget on validation "
        f"({name} from {score(baseline.validation)} to {score(delivered.validation)}), {opinion}."
    )


class Advice(NamedTuple):
    words: str
    is_a_yes: bool = False


def advice(report: Report) -> Advice:
    """Whether to ship the delivered model."""
    if report.unmet_requirements:
        return Advice("Do not ship it: it misses a requirement.")
    if report.test_verdict == "outside":
        return Advice("Do not ship it: it is outside the budget on the test split.")
    if not (report.certificate or _holds_on_validation(report)):
        return Advice("Do not ship it: it is outside the budget on the whole validation split.")
    if any(notice.code == "target_missed" for notice in report.warnings):
        return Advice("Ship it only if it is near enough: it misses the target.")
    if not report.has_budget:
        return Advice("Ship it if its score is good enough: it reaches the target.", True)
    if report.certificate:
        return Advice("Ship it: its budget is certified.", True)
    if report.test_verdict == "within":
        return Advice("Ship it: the test split shows that it is within the budget.", True)
    main = report.test_drop
    if main and main.verdict == "inconclusive" and main.high is not None:
        worst = units.drop(main.high, report.metric)
        return Advice(
            f"Ship it if you can bear a drop of {worst}, the worst that the test split allows."
        )
    return Advice("Try it on new data before you ship it: no test split confirms its budget.")


def _holds_on_validation(report: Report) -> bool:
    """A certified job steers by half of it, so a step that is exported later may not."""
    return all(budget.is_met for budget in report.budgets)


def _why_there_is_no_model(report: Report) -> str:
    if any(attempt.vetoed for attempt in report.exports):
        return (
            "No model is delivered: the test split showed each one that met the budget on "
            "validation to be outside it."
        )
    if any(attempt.certified is False for attempt in report.exports):
        return (
            "No model is delivered: one met the budget on validation, but could not be certified. "
            "Bring more validation samples, or lower budget.confidence."
        )
    if not report.steps and not report.exports:
        if report.stop_reason == "target_reached":
            return "The model reaches the target as it is, so no other is delivered."
        if report.stop_reason == "stopped":
            return "The job was stopped before it had a model to deliver. Resume it to go on."
        if report.stop_reason == "time_limit":
            return "The time limit passed before any cut was tried, so no model is delivered."
        return "Nothing in this model could be cut, so no model is delivered."
    margin = ", with a margin" if report.search_threshold != report.threshold else ""
    needs = [
        f"{units.metric_name(each.metric)} had to be {units.score(each.threshold, each.metric)} or "
        f"{'more' if each.higher_is_better else 'less'}{margin}, "
        f"against the baseline's {units.score(each.baseline, each.metric)}"
        for each in report.binding_budgets
    ]
    if not needs:
        return "No compressed model could be made, so none is delivered."
    each = "; and ".join(needs)
    return f"No compressed model met the budget, so none is delivered: validation {each}."


def change(before: float, after: float, less: str, more: str) -> tuple[str, str] | None:
    """The factor between two costs and the word for its direction. None if they are about equal."""
    low, high = sorted((before, after))
    if low <= 0 or high / low < NOTICEABLE_RATIO:
        return None
    return units.number(high / low, 2), less if after < before else more


def _gains(baseline: Measurements, delivered: Measurements) -> str:
    def phrase(before: float, after: float, less: str, more: str, same: str) -> str:
        found = change(before, after, less, more)
        return " times ".join(found) if found else f"about the same {same}"

    size = phrase(baseline.bytes, delivered.bytes, "smaller", "larger", "size")
    if baseline.zipped_bytes and delivered.zipped_bytes:
        zipped = phrase(baseline.zipped_bytes, delivered.zipped_bytes, "smaller", "larger", "size")
        size += f" ({zipped} zipped)"
    speed = phrase(baseline.latency_ms, delivered.latency_ms, "faster", "slower", "speed")
    return f"{size} and {speed}"
