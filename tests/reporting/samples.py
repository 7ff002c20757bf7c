"""Made-up reports, in which every optional part is filled."""

from prunery.spec.job import parse_job
from prunery.spec.preprocessing import InputSpec, OutputSpec, Preprocessing
from prunery.spec.progress import Epoch, FrontierPoint, Round, Step
from prunery.spec.report import Measurements, Report

MARKUP = "</script></title>\"'><img src=x id=injected>"

BASELINE = Measurements(
    validation=0.92,
    test=0.91,
    parameters=1_200_000,
    macs=12_000_000,
    bytes=4_800_000,
    latency_ms=2.0,
    precision="f32",
)
DELIVERED = Measurements(
    validation=0.9125,
    test=0.905,
    parameters=350_000,
    macs=1_500_000,
    bytes=400_000,
    latency_ms=0.5,
    precision="int8",
)
DROP = {"value": 0.005, "low": 0.002, "high": 0.008, "verdict": "within"}
TRIALS = [(0.1, 0.1, 0.921), (0.2, 0.1, 0.917), (0.3, 0.1, 0.905), (0.25, 0.05, 0.9125)]


def sample_report(text="plain", **changes):
    """A compressed result. `text` stands wherever a user's own words can."""
    steps = [
        Step(
            index=index,
            phase="search" if index else "initial",
            rate=rate,
            step=step,
            epochs=1,
            total_epochs=index + 1,
            metric=metric,
            passed=metric >= 0.9108,
        )
        for index, (rate, step, metric) in enumerate(TRIALS)
    ]
    budget = {"metric": "accuracy", "higher_is_better": True, "baseline": 0.92, "threshold": 0.9108}
    main = {
        key: changes[key] for key in changes.keys() & {"metric", "higher_is_better", "threshold"}
    }
    for key, usual in {"baseline": BASELINE, "compressed": DELIVERED}.items():
        main[key] = (changes.get(key) or usual).validation
    job = {"name": text, "model": {"builtin": "mlp"}, "dataset": {"path": text, "label": text}}
    fields = {
        "outcome": "compressed",
        "stop_reason": "minimal_step",
        "metric": "accuracy",
        "higher_is_better": True,
        "threshold": 0.9108,
        "search_threshold": 0.9108,
        "compression_rate": 0.25,
        "epochs": 4,
        "seconds": 75,
        "baseline": BASELINE,
        "compressed": DELIVERED,
        "test_drop": DROP,
        "budgets": [
            budget | main | {"test_drop": changes.get("test_drop", DROP)},
            budget
            | {"metric": f"recall ({text})", "compressed": 0.915}
            | {"test_drop": changes.get("test_drop", DROP) and DROP},
        ],
        "certificate": {"confidence": 0.95, "samples": 5000, "drop_bound": 0.0088},
        "steps": steps,
        "history": [
            Epoch(
                index=s.index,
                phase=s.phase,
                step=s.index,
                rate=s.rate,
                total_epochs=s.total_epochs,
                loss=1 - s.metric,
                metric=s.metric,
                step_size=0.05 / (s.index + 1),
                seconds=1,
            )
            for s in steps
        ],
        "rounds": [
            Round(index=0, epoch=0, clients=[1, 4], bytes_sent=8_000_000, loss=0.5, metric=0.9),
            Round(
                index=1,
                epoch=1,
                clients=[2],
                left_out={3: text},
                bytes_sent=2_000_000,
                loss=None,
                metric=0.92,
            ),
        ],
        "traffic": {
            "baseline_bytes_per_round": 8_000_000,
            "compressed_bytes_per_round": 2_000_000,
            "total_bytes": 10_000_000,
        },
        "frontier": [
            FrontierPoint(
                step=s.index,
                rate=s.rate,
                validation=s.metric,
                parameters=350_000,
                macs=1_500_000,
                bytes=1_400_000,
                latency_ms=2 - 4 * s.rate,
            )
            for s in steps
            if s.passed
        ],
        "exports": [{"rate": 0.25, "precision": "int8", "validation": 0.9125, "passed": True}],
        "warnings": [{"code": "small_split", "message": f"Few samples of {text}."}],
        "widths": [{"layer": text, "before": 64, "after": 48}],
        "left_whole": [{"layer": text, "reason": "It is the output layer."}],
        "classes": [
            {"name": "coat", "samples": 500, "baseline": 0.9, "compressed": 0.91},
            {"name": text, "samples": 500, "baseline": 0.92, "compressed": 0.9},
        ],
        "drift": {text: 0.03},
        "splits": {
            "validation": {"samples": 900, "origin": "cut_from_training"},
            "test": {"samples": 1000, "origin": "given"},
        },
        "files": {"model.xml": "int8", "model.onnx": "f32"},
        "job": parse_job(job).model_dump(mode="json"),
        "sha256": {"dataset": "ab" * 32},
        "versions": {"torch": "2.13.0"},
        "hardware": {"cpu": "Some CPU"},
    }
    return Report.model_validate(fields | changes)


def sample_preprocessing(text="plain"):
    return Preprocessing(
        inputs=[InputSpec(name=text, dtype="float32", shape=[None, 4])],
        outputs=[OutputSpec(name=text, kind="logits", classes=["coat", text])],
    )


NOT_MET = {
    "outcome": "budget_not_met",
    "compressed": None,
    "compression_rate": None,
    "test_drop": None,
    "frontier": [],
    "files": {},
}
TRAINED = {"outcome": "trained", "compressed": BASELINE, "steps": [], "frontier": []}
