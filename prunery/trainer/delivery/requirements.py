"""The job's `require` section, checked against its result."""

from prunery.spec.report import Report
from prunery.spec.settings import Requirements


def unmet_requirements(require: Requirements, report: Report) -> list[str]:
    """A sentence for each. A job without a model has already failed its budget, and gets none."""
    model, unmet = report.compressed, []
    if model is None:
        return []
    if require.test_verdict is not None:
        acceptable = {"within", require.test_verdict}
        for budget in report.binding_budgets:
            verdict = budget.test_drop.verdict if budget.test_drop else "missing"
            if verdict not in acceptable:
                unmet.append(
                    f"The test verdict for {budget.metric} is {verdict}, but "
                    f"require.test_verdict is {require.test_verdict}."
                )
    speedup = report.baseline.latency_ms / model.latency_ms
    if require.min_speedup is not None and speedup < require.min_speedup:
        unmet.append(
            f"The model is {speedup:.2f} times as fast as the baseline, but require.min_speedup "
            f"is {require.min_speedup:g}."
        )
    if require.max_bytes is not None and model.bytes > require.max_bytes:
        unmet.append(
            f"The model has {model.bytes:,} bytes, but require.max_bytes is {require.max_bytes:,}."
        )
    return unmet
