"""Reports, preflights and jobs, for people."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from prunery.cli.terminal import show, show_json, show_table
from prunery.reporting import units
from prunery.reporting.verdict import advice, change, verdict_sentence
from prunery.spec.api import JobDetail, JobSummary
from prunery.spec.comparison import Comparison
from prunery.spec.preflight import Preflight
from prunery.spec.progress import FrontierPoint
from prunery.spec.report import BudgetResult, Measurements, Notice, Report

VERDICTS = {
    "within": ("within the budget", "green"),
    "outside": ("OUTSIDE the budget", "bold red"),
    "inconclusive": ("inconclusive", "yellow"),
}


def show_result(report: Report, folder: Path, as_json: bool) -> None:
    if as_json:
        show_json(report)
        return
    _show_report(report)
    what = "The report is" if report.compressed is None else "The model and its report are"
    show(f"{what} in {folder}")


def show_job(job: JobDetail) -> None:
    show(f"Job {job.id}{f' ({job.name})' if job.name else ''}: {standing(job)}")
    progress = job.progress
    if job.error is not None:
        show(f"Error: {job.error.detail}", "red")
    if job.report is not None:
        _show_report(job.report)
    elif progress.metric is not None:
        show(
            _threshold_line(progress.metric, progress.baseline, progress.threshold)
            + f"\nSo far: {progress.steps} steps and {progress.epochs} epochs. "
            f"The highest passing rate: {units.number(progress.best_rate)}"
        )


def standing(job: JobSummary) -> str:
    """A job's status, with the detail that matters in that status."""
    detail: str | None
    if job.status == "running":
        detail = job.waiting_for or ("stopping" if job.stop_requested else job.progress.phase)
    else:
        detail = job.outcome or job.waiting_for or (job.error.code if job.error else None)
    return f"{job.status} ({detail})" if detail else job.status


def show_jobs(jobs: Sequence[JobSummary]) -> None:
    if not jobs:
        show("No jobs.")
        return
    show_table(
        ["Id", "Name", "Status", "Rate", "Submitted"],
        (
            [
                job.id,
                " ".join((job.name or "").split()),
                standing(job),
                units.number(job.rate_to_show),
                f"{job.created_at.astimezone():%Y-%m-%d %H:%M}",
            ]
            for job in jobs
        ),
    )


def show_preflight(preflight: Preflight) -> None:
    show("The model and the data fit.", "bold")
    show(f"Model: {preflight.parameters:,} parameters, {preflight.macs:,} MACs")
    for name, split in preflight.splits.items():
        origin = "" if split.origin == "given" else ", cut from the training data"
        show(f"{name.capitalize()} split: {split.samples or 0:,} samples{origin}")
    if preflight.needs_baseline_training:
        show(f"The baseline is trained first{', and sets the threshold' * preflight.has_budget}.")
    for budget in preflight.budgets:
        threshold = budget.threshold if budget in preflight.binding_budgets else None
        show(_threshold_line(budget.metric, budget.baseline, threshold))
    if preflight.budget_is_visible is not None:
        size = "large enough" if preflight.budget_is_visible else "too small"
        show(f"The validation split is {size} to see a drop of the budget's size.")
    if preflight.epoch_seconds is not None:
        show(f"An epoch takes about {units.duration(preflight.epoch_seconds)}.")
    prunable = [[w.layer, f"yes: {w.before:,} {w.unit}"] for w in preflight.prunable]
    whole = [[layer.layer, f"no: {layer.reason}"] for layer in preflight.left_whole]
    if prunable or whole:
        show()
        show_table(["Layer", "Can be pruned"], prunable + whole)
    if (share := preflight.left_whole_share) is not None:
        show(f"Cuts can reach {1 - share:.0%} of the model's cost.")
    _show_warnings(preflight.warnings)


def show_comparison(comparison: Comparison) -> None:
    show_table(
        ["Model", "Accuracy", "Micro F1", "Macro F1", "Size", "A sample"],
        (
            [
                " ".join(
                    [row.model, *([row.weighting] if row.weighting else [])]
                    + [f"{name}={value}" for name, value in row.parameters.items()]
                ),
                f"{row.accuracy:.2%} \N{PLUS-MINUS SIGN} {row.accuracy_error * 100:.2f}",
                f"{row.micro_f1:.2%}",
                f"{row.macro_f1:.2%}",
                units.size(row.bytes),
                units.milliseconds(row.microseconds / 1000),
            ]
            for row in comparison.standings
        ),
    )
    show(
        f"\nMeans over {comparison.folds} folds of {comparison.samples:,} training samples, "
        "with the accuracy's standard error."
    )
    _show_warnings(comparison.warnings)


def show_frontier(points: Sequence[FrontierPoint]) -> None:
    show_table(
        ["Step", "Rate", "Validation", "MACs", "Size", "Latency", "Precision"],
        (
            [
                str(point.step),
                f"{point.rate:.3f}",
                units.number(point.validation, 4),
                f"{point.macs:,}",
                units.size(point.bytes),
                units.milliseconds(point.latency_ms),
                point.precision,
            ]
            for point in points
        ),
    )


def _show_report(report: Report) -> None:
    show(f"\n{verdict_sentence(report)}\n", "bold")
    if report.outcome == "compressed":
        show(f"{advice(report).words}\n")
    before = _column(report.baseline, report.metric)
    if report.compressed is None:
        show_table(["", "Baseline"], before.items())
    else:
        after = _column(report.compressed, report.metric)
        changes = _changes(report.baseline, report.compressed)
        plain = (
            {"Plain INT8": _column(report.int8_alone, report.metric)} if report.int8_alone else {}
        )
        columns = {"Baseline": before, **plain, "Delivered": after}
        show_table(
            ["", *columns, ""],
            (
                [row, *(each[row] for each in columns.values()), changes.get(row, "")]
                for row in before
            ),
        )
    if shares := list(report.time_by_operator.items())[:4]:
        show("Its time: " + ", ".join(f"{share:.0%} {kind}" for kind, share in shares))
    show()
    for budget in report.binding_budgets:
        _show_drops(budget, report.has_test_split)
    if (certificate := report.certificate) and certificate.drop_bound is not None:
        show(
            f"Certified: a drop of at most {units.drop(certificate.drop_bound, report.metric)}, "
            f"with {units.percent(certificate.confidence)} confidence, "
            f"on {certificate.samples:,} samples"
        )
    show(
        f"Rate {units.number(report.compression_rate)} after {len(report.steps)} steps, "
        f"{round(report.epochs, 1):g} epochs and {units.duration(report.seconds)} "
        f"(stop reason: {report.stop_reason})"
    )
    _show_warnings(report.warnings)
    for sentence in report.unmet_requirements:
        show(f"Requirement not met: {sentence}", "bold red")


def _column(model: Measurements, metric: str) -> dict[str, str]:
    zipped = "" if model.zipped_bytes is None else f" ({units.size(model.zipped_bytes)} zipped)"
    return {
        "Validation": units.score(model.validation, metric),
        "Test": units.score(model.test, metric),
        "MACs": f"{model.macs:,}",
        "Parameters": f"{model.parameters:,}",
        "Size": units.size(model.bytes) + zipped,
        "Latency": units.milliseconds(model.latency_ms),
        "Precision": model.precision,
    }


def _changes(before: Measurements, after: Measurements) -> dict[str, str]:
    changes = {
        "MACs": change(before.macs, after.macs, "fewer", "more"),
        "Parameters": change(before.parameters, after.parameters, "fewer", "more"),
        "Size": change(before.bytes, after.bytes, "smaller", "larger"),
        "Latency": change(before.latency_ms, after.latency_ms, "faster", "slower"),
    }
    return {row: " times ".join(found) for row, found in changes.items() if found}


def _show_drops(budget: BudgetResult, has_test_split: bool) -> None:
    if budget.compressed is None:
        return
    name = units.metric_name(budget.metric)

    def amount(value: float | None) -> str:
        return units.drop(value, budget.metric)

    show(f"Validation drop in {name}: {amount(budget.drop)}, of {amount(budget.allowed)} allowed")
    if (drop := budget.test_drop) is None:
        why = "it was not scored on that split" if has_test_split else "there is no test split"
        show(f"Test drop in {name}: unknown, as {why}", "yellow")
        return
    interval = f" (95% interval: {amount(drop.low)} to {amount(drop.high)})"
    words, style = VERDICTS.get(drop.verdict, (drop.verdict, "yellow"))
    show(
        f"Test drop in {name}: {amount(drop.value)}{'' if drop.low is None else interval}, {words}",
        style,
    )


def _threshold_line(metric: str, baseline: float | None, threshold: float | None) -> str:
    line = f"Baseline {units.metric_name(metric)}: {units.score(baseline, metric)}"
    if threshold is None:
        return line
    return f"{line}, with the threshold at {units.score(threshold, metric)}"


def _show_warnings(warnings: Iterable[Notice]) -> None:
    for warning in warnings:
        show(f"Warning ({warning.code}): {warning.message}", "yellow")
