"""The manual's samples, run as they are printed."""

import re
import shlex
from pathlib import Path

import pytest
import torch
import typer
import yaml
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from typer.testing import CliRunner

from prunery.cli.app import app
from prunery.inference.running import CompiledModel
from prunery.runtimes.base import on_tensors
from prunery.spec.job import parse_job
from tests.service.running import DIGITS, Server
from tests.trainer.hosting import Recorder
from tests.trainer.test_text_jobs import write_texts

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]


def samples(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run(code, **given):
    exec(code, given)
    return given


def arguments_of(line):
    return shlex.split(re.split(r" > |\)$", line)[0], comments=True)[1:]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").mkdir()
    Path("examples/digits.yaml").write_text(yaml.safe_dump(DIGITS | {"training": {"epochs": 3}}))
    torch.manual_seed(0)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_jobs_are_valid_and_commands_and_links_exist(page):
    for sample in samples(page, "yaml"):
        for choice in re.split(r"\n(?=dataset:)", sample) if "model:" not in sample else [sample]:
            parse_job(DIGITS | yaml.safe_load(choice))

    text, commands = page.read_text(encoding="utf-8"), typer.main.get_command(app).commands
    for line in re.findall(r"^(?: {4}|id=\$\()?(prunery [a-z].*)", text, re.MULTILINE):
        name, *rest = arguments_of(line)
        known = {flag for parameter in commands[name].params for flag in parameter.opts}
        assert {word for word in rest if word.startswith("--")} <= known, line

    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_exporting_a_model():
    made = run(samples("docs/models.md", "python")[0])
    example = torch.rand(3, 3, 64, 64)
    run(samples("README.md", "python")[0], model=made["model"], example_batch=example)

    assert torch.allclose(torch.export.load("model.pt2").module()(example), made["model"](example))


def test_compressing_in_process():
    made, example = run(samples("docs/python.md", "python")[0]), torch.randn(4, 8)

    assert made["result"].model[0].out_features < 64
    assert torch.equal(made["same"](example), made["result"].model(example))


def test_an_optimizer_in_a_users_loop():
    made = run(samples("docs/optimizers.md", "python")[0])

    assert (made["model"](made["inputs"]).argmax(1) == made["labels"]).float().mean() > 0.95


def test_the_loop_of_a_user_of_nncf():
    Path("nncf_config.json").write_text("""{
        "compression": {"algorithm": "filter_pruning", "params": {"pruning_target": 0.5}},
        "accuracy_aware_training": {"mode": "early_exit", "params":
            {"maximal_relative_accuracy_degradation": 5, "maximal_total_epochs": 3}}}""")
    (command,) = samples("docs/from-nncf.md", "sh")
    assert CliRunner().invoke(app, arguments_of(command)).exit_code == 0
    x, model = torch.randn(400, 4), nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 2))
    labels = (x[:, 0] > 0).long()
    for _ in range(100):
        model.zero_grad()
        nn.functional.cross_entropy(model(x), labels).backward()
        torch.optim.SGD(model.parameters(), 0.5).step()
    loader = DataLoader(TensorDataset(x, labels), batch_size=50)
    theirs = {"model": model, "train_loader": loader, "validation_loader": loader}

    _, after = samples("docs/from-nncf.md", "python")
    result = run(after, torch=torch, F=nn.functional, **theirs)["result"]

    assert result.model[0].out_features <= 16


def test_a_bag_of_words_with_no_prunery(tmp_path, monkeypatch):
    write_texts(texts := tmp_path / "texts.csv", 200, 0)
    with texts.open("a", encoding="utf-8") as file:
        file.writelines(f"Oil stocks fell {day},markets\n" for day in range(40))
    job = {"model": {"builtin": "linear_svm"}, "compression": {"algorithm": "none"}}
    Recorder(tmp_path).run(job | {"dataset": {"path": str(texts), "label": "label"}})
    monkeypatch.chdir("out")

    made = run(samples("docs/data.md", "python")[0])

    inputs = (torch.from_numpy(made[name]) for name in ("term_ids", "term_weights"))
    (logits,) = on_tensors(CompiledModel(Path("model.xml"), threads=1))(*inputs)
    assert logits.argmax() == sorted(["спорт", "food", "καιρός", "markets"]).index("markets")


def test_the_commands_without_a_server():
    for line in samples("docs/cli.md", "sh")[0].splitlines():
        assert CliRunner().invoke(app, arguments_of(line)).exit_code == 0, line

    assert Path("lighter-cut/model.xml").exists()


def test_the_commands_and_the_client_with_a_server(tmp_path, monkeypatch):
    with Server(tmp_path) as server:
        monkeypatch.setenv("PRUNERY_URL", server.url)
        submit, *others = samples("docs/cli.md", "sh")[1].splitlines()
        job_id = CliRunner().invoke(app, arguments_of(submit.removeprefix("id=$("))).stdout.strip()
        for line in others:
            assert CliRunner().invoke(app, arguments_of(line.replace("$id", job_id))).exit_code == 0

        assert run(samples("docs/cli.md", "python")[0])["job"].status == "succeeded"
