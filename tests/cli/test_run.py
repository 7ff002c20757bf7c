"""`prunery run` as a host, around a trainer that does what each test needs."""

import errno
import json
import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from prunery.spec.errors import InputError
from tests.reporting.samples import DROP, NOT_MET, TRAINED, sample_report

BUILT_IN = {"model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}}
HOSTILE = "[bold red]x[/] :smile: \x1b]0;title\x07\x9b2J"


@pytest.fixture
def trainer(monkeypatch):
    """`report` is what a run delivers, and `during(job, host)` is called first."""
    fake = SimpleNamespace(report=sample_report(), during=lambda job, host: None)

    def run_job(job, host, out):
        fake.during(job, host)
        for step in fake.report.steps:
            host.emit(step)
        if fake.report.compressed:
            (out / "model.xml").write_text("<net/>")
        (out / "report.json").write_text(fake.report.model_dump_json())
        return fake.report

    monkeypatch.setitem(sys.modules, "prunery.jobs.running", SimpleNamespace(run_job=run_job))
    return fake


@pytest.fixture
def run(prunery, trainer, tmp_path):
    (tmp_path / "jobs").mkdir()

    def run(*options, out="result", **sections):
        Path("jobs/job.yaml").write_text(json.dumps(BUILT_IN | sections))
        return prunery("run", "jobs/job.yaml", "--out", out, *options)

    return run


def raising(error):
    def during(job, host):
        raise error

    return during


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({}, 0),
        (TRAINED, 0),
        (NOT_MET, 3),
        (NOT_MET | {"unmet_requirements": ["There is no model."]}, 3),
        ({"unmet_requirements": ["It is too slow."]}, 4),
    ],
)
def test_the_exit_code_tells_the_outcome(run, trainer, changes, status):
    trainer.report = sample_report(**changes)
    result = run()

    assert result.exit_code == status
    assert all(sentence in result.stdout for sentence in trainer.report.unmet_requirements)


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (InputError("Column 'lable' is missing."), 2, "lable"),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "The disk is full"),
        (InputError("The job changed.", code="checkpoint_mismatch"), 2, "--restart"),
    ],
)
def test_a_failure_is_a_sentence(run, trainer, error, status, words):
    trainer.during = raising(error)
    result = run("--json")

    assert result.exit_code == status
    assert words in result.stderr
    assert words in json.loads(result.stdout)["error"]["detail"]


def test_the_summary_gives_the_test_drop_beside_validation(run):
    result = run()

    assert "Validation drop in accuracy: 0.75 points, of 0.92 points allowed" in result.stdout
    assert "Test drop in accuracy: 0.50 points (95% interval: 0.20" in result.stdout
    assert "8 times fewer" in result.stdout
    assert "Few samples" in result.stdout
    assert [line.split()[6] for line in result.stderr.splitlines() if "step " in line] == [
        *("passed", "passed", "failed", "passed")
    ]


def test_a_lower_is_better_drop_has_the_right_sign(run, trainer):
    budget = {"metric": "mae", "higher_is_better": False, "baseline": 2, "threshold": 2.5}
    trainer.report = sample_report(budgets=[budget | {"compressed": 2.25, "test_drop": DROP}])

    assert "Validation drop in MAE: 0.25, of 0.5 allowed" in run().stdout


def test_names_stay_text(run, trainer):
    trainer.report = sample_report(HOSTILE)
    result, as_json = run(), run("--json")

    assert r"[bold red]x[/] :smile: \x1b]0;title\x07\x9b2J" in result.stdout
    assert not {"\x1b", "\x07", "\x9b"} & set(result.output + as_json.output)
    assert json.loads(as_json.stdout)["job"]["name"] == HOSTILE


def test_sources_are_found_beside_the_job_file(run, trainer, tmp_path):
    found = []
    trainer.during = lambda job, host: found.extend(map(host.locate, (job.model, job.dataset)))
    Path("jobs/earlier").mkdir()
    Path("jobs/data.npz").touch()
    for origin in ("path", "hub", "job"):
        run(model={origin: "earlier"}, dataset={"path": "data.npz"})

    assert found == [tmp_path / "jobs/earlier", tmp_path / "jobs/data.npz"] * 3


def test_a_name_on_the_hub_is_left_alone(run, trainer):
    seen = []
    trainer.during = lambda job, host: seen.append(job.model.hub)
    run(model={"hub": "owner/model"})

    assert seen == ["owner/model"]


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"dataset": {"id": "abc"}}, "prunery submit"),
        ({"dataset": {"path": "absent.csv"}}, "dataset.path: Cannot find"),
        ({"dataset": {"path": "x" * 999}}, "dataset.path: Cannot find"),
        ({"model": {"job": "absent"}}, "model.job: Cannot find"),
        ({"serach": {}}, "Did you mean 'search'?"),
    ],
)
def test_a_faulty_job_is_refused_before_any_work(run, sections, words):
    result = run(**sections)

    assert result.exit_code == 2
    assert words in result.stderr
    assert not Path("result").exists()


@pytest.mark.parametrize(
    ("model", "out"),
    [({"path": "model.pt2"}, "jobs"), ({"job": "."}, "jobs"), ({"hub": "."}, "jobs/below")],
)
def test_the_result_never_lands_on_an_input(run, model, out):
    Path("jobs/model.pt2").write_text("mine")
    result = run(model=model, out=out)

    assert result.exit_code == 2
    assert "Choose another folder" in result.stderr
    assert Path("jobs/model.pt2").read_text() == "mine"


def test_a_file_is_no_folder_for_the_result(run):
    assert run(out="jobs/job.yaml").exit_code == 2


def test_the_checkpoint_is_kept_until_a_restart(run, trainer):
    resumed = []

    def during(job, host):
        resumed.append((host.checkpoint_dir / "state").exists())
        (host.checkpoint_dir / "state").touch()

    trainer.during = during
    run(), run(), run("--restart")

    assert resumed == [False, True, False]


@pytest.mark.parametrize("fault", [InputError("Column 'lable' is missing."), KeyboardInterrupt()])
def test_a_restart_that_never_runs_loses_no_work(run, trainer, fault):
    trainer.during = lambda job, host: (host.checkpoint_dir / "state").write_text("hours")
    run()
    trainer.during = raising(fault)

    assert run("--restart").exit_code != 0
    assert Path("result/.prunery/checkpoint/state").read_text() == "hours"


def test_a_restart_whose_delivery_is_refused_keeps_its_own_work(run, trainer):
    def during(job, host):
        (host.checkpoint_dir / "state").write_text("hours")
        Path("result/model.onnx").write_text("mine")

    trainer.during = during

    assert run("--restart").exit_code == 2
    assert Path("result/.prunery/checkpoint/state").read_text() == "hours"


def test_paths_are_not_taken_as_a_servers_when_there_is_none(prunery):
    Path("job.yaml").write_text(json.dumps(BUILT_IN))
    result = prunery("check", "job.yaml", "--no-upload")

    assert (result.exit_code, "--url" in result.stderr) == (2, True)


@pytest.mark.parametrize("name", ["model.pt2", "report.json", "report.html", "preprocessing.json"])
def test_a_file_of_the_users_is_never_replaced(run, trainer, name):
    Path("result").mkdir()
    Path("result/report.json").write_text('{"accuracy": 0.9}')
    Path("result", name).write_text("mine")
    trainer.during = raising(AssertionError("The work must not start."))
    result = run()

    assert result.exit_code == 2
    assert name in result.stderr
    assert Path("result", name).read_text() == "mine"


def test_an_earlier_model_does_not_pass_for_this_jobs(run, trainer):
    run()
    Path("result/notes.txt").touch()
    trainer.during = raising(InputError("Wrong."))
    run()
    assert Path("result/model.xml").exists()

    trainer.during, trainer.report = lambda job, host: None, sample_report(**NOT_MET)
    run()
    assert {path.name for path in Path("result").iterdir()} == {
        *(".prunery", "notes.txt", "report.json")
    }


def test_two_runs_cannot_share_a_folder(run, trainer):
    second = []

    def during(job, host):
        trainer.during = lambda job, host: None
        second.append(run("--restart"))

    trainer.during = during
    run()

    assert second[0].exit_code == 2


@pytest.mark.parametrize(("presses", "status", "words"), [(1, 0, "Stopping"), (2, 1, "resume")])
def test_ctrl_c_first_stops_and_then_quits(run, trainer, presses, status, words):
    def during(job, host):
        assert not host.stop_requested()
        for _ in range(presses):
            signal.raise_signal(signal.SIGINT)
            assert host.stop_requested()

    trainer.during = during
    result = run()

    assert result.exit_code == status
    assert words in result.stderr
    assert Path("result/model.xml").exists() == (presses == 1)


def test_a_folder_is_shown_and_lists_its_frontier(run, prunery):
    summary = run().stdout

    assert prunery("show", "result").stdout == summary
    assert [p["step"] for p in json.loads(prunery("export", "result", "--json").stdout)] == [
        0,
        1,
        3,
    ]
    assert prunery("export", "result", "--step", 1, "--out", "result").exit_code == 2
    assert prunery("show", "jobs").exit_code == 2


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)),
        RuntimeError(f"I/O error: {os.strerror(errno.EDQUOT)}"),
    ],
    ids=["from Python", "from a library"],
)
def test_a_full_disk_is_named(run, trainer, error):
    def fail(job, host):
        raise error

    trainer.during = fail
    result = run("--json")
    assert (result.exit_code, json.loads(result.stdout)["error"]["code"]) == (1, "disk_full")


def test_too_little_memory_is_named(run, trainer):
    def fail(job, host):
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory")

    trainer.during = fail
    assert json.loads(run("--json").stdout)["error"]["code"] == "out_of_memory"


def test_a_checkpoint_is_not_exported_under_another_jobs_report(run, prunery):
    run()
    Path("result/report.json").write_text(sample_report("another").model_dump_json())
    result = prunery("export", "result", "--step", 0, "--out", "other")

    assert (result.exit_code, "holds no finished" in result.stderr) == (2, True)
