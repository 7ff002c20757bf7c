"""The results as Markdown: each figure is the median over the seeds."""

from statistics import median

from benchmarks.reference import fashion
from benchmarks.reference.measure import BASELINE, Row
from prunery.inference.running import cpu_name

HEADINGS = [
    "Tool",
    "Precision",
    "CPU s (runs timed)",
    "Peak MB",
    "Epochs",
    "MACs",
    "Bytes",
    "Validation",
    "Test",
    "Seeds in budget",
    "ms at batch 1",
    "Speed at batch 1",
    "Images/s at batch 64",
    "Speed at batch 64",
]


def markdown(results: dict[str, dict[str, Row]], threads: int) -> str:
    lines = []
    for model, rows in results.items():
        table = [HEADINGS, ["---"] * len(HEADINGS)]
        table += [[title, *_cells(row, rows[BASELINE])] for title, row in rows.items()]
        lines += [f"### {model}", "", *(f"| {' | '.join(cells)} |" for cells in table), ""]
    lines.append(
        f"Medians over the seeds, on {threads} thread(s) of: {cpu_name()}. Speed is throughput "
        "over the f32 baseline's, timed in turns with it. CPU time leaves out runs during which "
        "other processes used the CPU. Prunery's includes export; the pruning peers' does not."
    )
    return "\n".join(lines) + "\n"


def _cells(row: Row, baseline: Row) -> list[str]:
    threshold = baseline.median("validation") * (1 - fashion.BUDGET_PERCENT / 100)
    return [
        "/".join(sorted({model.precision for model in row.models})),
        *_cost_cells(row),
        f"{row.median('macs'):,.0f}",
        f"{row.median('bytes'):,.0f}",
        f"{row.median('validation'):.4f}",
        f"{row.median('test'):.4f}",
        f"{sum(model.validation >= threshold for model in row.models)} of {len(row.models)}",
        f"{row.latency_ms(1):.3f}",
        f"{baseline.latency_ms(1) / row.latency_ms(1):.1f}",
        f"{64_000 / row.latency_ms(64):,.0f}",
        f"{baseline.latency_ms(64) / row.latency_ms(64):.1f}",
    ]


def _cost_cells(row: Row) -> list[str]:
    if not row.costs:
        return ["", "", ""]
    seconds = f"{median(row.quiet_seconds):,.0f}" if row.quiet_seconds else "not timed"
    return [
        f"{seconds} ({len(row.quiet_seconds)} of {len(row.costs)})",
        f"{median(cost.peak_memory_mb for cost in row.costs):,.0f}",
        f"{median(cost.epochs for cost in row.costs):.1f}",
    ]
