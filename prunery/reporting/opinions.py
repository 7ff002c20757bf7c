"""What the validation and test splits each say of the delivered model, on one scale."""

from dataclasses import dataclass

from prunery.spec.report import Drop, Report, Verdict


@dataclass(frozen=True)
class Opinion:
    """One split's scores, with the drop and the most that the budget allows, in metric units."""

    before: float
    after: float
    drop: Drop
    allowed: float


@dataclass(frozen=True)
class Opinions:
    validation: Opinion
    test: Opinion | None

    def position(self, drop: float) -> str:
        """Where a drop lies on an axis that fits both splits' marks, as an SVG length."""
        marks = [0.0]
        for opinion in filter(None, (self.validation, self.test)):
            ends = (opinion.drop.low, opinion.drop.high)
            marks += [opinion.allowed, opinion.drop.value, *(e for e in ends if e is not None)]
        span = max(marks) - min(marks)
        return f"{10 + 80 * ((drop - min(marks)) / span if span else 0.5):.1f}%"


def opinions(report: Report) -> Opinions | None:
    """None when no compressed model was delivered, or there was no budget to hold it against."""
    baseline, delivered = report.baseline, report.compressed
    if delivered is None or report.outcome == "trained" or not report.has_budget:
        return None
    main = report.budgets[0]
    verdict: Verdict = "within" if main.is_met else "outside"
    drop = Drop(value=main.drop or 0, low=None, high=None, verdict=verdict)
    validation = Opinion(baseline.validation, delivered.validation, drop, main.allowed)
    if baseline.test is None or delivered.test is None or report.test_drop is None:
        return Opinions(validation, None)
    allowed = report.allowance.allowed_drop(baseline.test)
    return Opinions(validation, Opinion(baseline.test, delivered.test, report.test_drop, allowed))
