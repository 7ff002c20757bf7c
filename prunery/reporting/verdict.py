"""A job's result in one sentence."""

from prunery.reporting import units
from prunery.spec.report import Measurements, Report

# Two timings of one model differ by about this much, so a smaller change is no change.
NOTICEABLE_RATIO = 1.05

_TEST_OPINIONS = {
    "within": "and the test split agrees",
    "outside": "but the test split is outside the budget",
    "inconclusive": "but the test split cannot confirm it",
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
        opinion = (
            f"{_TEST_OPINIONS[report.test_drop.verdict]} "
            f"(from {score(baseline.test)} to {score(delivered.test)})"
        )
    return (
        f"The model is {_gains(baseline, delivered)}, within the budget on validation "
        f"({name} from {score(baseline.validation)} to {score(delivered.validation)}), {opinion}."
    )


def advice(report: Report) -> str:
    """Whether to ship the delivered model."""
    drops = [each.test_drop for each in report.budgets] if report.has_budget else []
    verdicts = {drop.verdict if drop else None for drop in drops}
    if report.unmet_requirements:
        return "Do not ship it: it misses a requirement."
    if "outside" in verdicts:
        return "Do not ship it: it is outside the budget on the test split."
    if any(notice.code == "target_missed" for notice in report.warnings):
        return "Ship it only if it is near enough: it misses the target."
    if not report.has_budget:
        return "Ship it if its score is good enough: it reaches the target."
    if report.certificate:
        return "Ship it: its budget is certified."
    if verdicts == {"within"}:
        return "Ship it: the test split shows that it is within the budget."
    main = report.test_drop
    if main and main.verdict == "inconclusive" and main.high is not None:
        worst = units.drop(main.high, report.metric)
        return f"Ship it if you can bear a drop of {worst}, the worst that the test split allows."
    return "Try it on new data before you ship it: no test split confirms its budget."


def _why_there_is_no_model(report: Report) -> str:
    if any(attempt.vetoed for attempt in report.exports):
        return (
            "No model is delivered: the test split showed each one that met the budget on "
            "validation to be outside it."
        )
    if not report.steps and not report.exports:
        if report.stop_reason == "stopped":
            return "The job was stopped before it had a model to deliver. Resume it to go on."
        if report.stop_reason == "time_limit":
            return "The time limit passed before any cut was tried, so no model is delivered."
        return "Nothing in this model could be cut, so no model is delivered."
    needed, baseline = (
        units.score(value, report.metric)
        for value in (report.threshold, report.baseline.validation)
    )
    margin = ", with a margin" if report.search_threshold != report.threshold else ""
    return (
        "No compressed model met the budget, so none is delivered: validation "
        f"{units.metric_name(report.metric)} had to be {needed} or "
        f"{'more' if report.higher_is_better else 'less'}{margin}, "
        f"against the baseline's {baseline}."
    )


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
