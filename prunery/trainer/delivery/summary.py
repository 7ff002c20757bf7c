"""Puts the evidence and the job's history together as its report."""

from typing import Any

from prunery.compressors.base import Compressor
from prunery.core.workload import Workload
from prunery.search.hurried import UNREAD_KEYS
from prunery.spec.idle_keys import idle_keys
from prunery.spec.report import Outcome, Report, Traffic
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.delivery.finalists import Finalist
from prunery.trainer.delivery.provenance import hardware, job_as_run, versions
from prunery.trainer.delivery.requirements import unmet_requirements
from prunery.trainer.diagnosis import beaten_baseline
from prunery.trainer.reference import Reference
from prunery.tuning.base import Tuner


def assemble_report(
    work: Workload,
    journal: Journal,
    tuner: Tuner,
    compressor: Compressor,
    reference: Reference,
    winner: Finalist | None,
    fields: dict[str, Any],
) -> Report:
    rows, baseline = journal.rows, compressor.context.baseline
    cut = compressor.describe(winner.candidate if winner else baseline)
    outcome: Outcome = "trained" if work.settings.compression.only_trains else "compressed"
    beaten = beaten_baseline(
        work, reference.promised.main, reference.steering.scores[0], rows.steps
    )
    warnings = [*work.warnings, *reference.warnings, *cut.warnings, *beaten, *fields["warnings"]]
    was_repaired = any(attempt.fine_tuned for attempt in fields["exports"])
    unread = [*UNREAD_KEYS, *["search.patience_epochs"] * (not was_repaired)]
    hurried = (journal.state.is_hurried, unread, "the time limit is too short for that search")
    warnings += idle_keys(work.settings, [hurried])
    precision = {"compression.precision": winner.model.precision} if winner else {}
    traffic = None
    if (per_round := tuner.bytes_per_round(baseline)) is not None:
        traffic = Traffic(
            baseline_bytes_per_round=per_round,
            compressed_bytes_per_round=tuner.bytes_per_round(winner.candidate) if winner else None,
            total_bytes=sum(row.bytes_sent for row in rows.rounds),
        )
    # An earlier job's reference comes with a runtime of its own, which has written nothing.
    runtime = (winner or reference).model.runtime
    report = Report(
        **fields | {"warnings": warnings},
        outcome=outcome if winner else "budget_not_met",
        compression_rate=winner.candidate.rate if winner else None,
        removed=cut.removed if winner else None,
        epochs=journal.state.search.epochs,
        seconds=journal.seconds,
        steps=rows.steps,
        history=rows.epochs,
        rounds=rows.rounds,
        widths=cut.widths,
        left_whole=cut.left_whole,
        left_whole_share=cut.whole_share,
        traffic=traffic,
        splits=work.splits,
        job=job_as_run(
            work,
            tuner.chosen()
            | precision
            | {"target.channel_multiple": compressor.context.channel_multiple},
        ),
        sha256=work.sha256,
        versions=versions(runtime),
        hardware=hardware(work.accelerator) | runtime.hardware(),
    )
    unmet = unmet_requirements(work.settings.require, report)
    return report.model_copy(update={"unmet_requirements": unmet})
