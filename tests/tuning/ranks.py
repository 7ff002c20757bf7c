"""What each rank of the tests with a process group runs: python -m tests.tuning.ranks NAME ..."""

import sys
from dataclasses import replace
from pathlib import Path

import torch
from torch import distributed, nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import prunery
from prunery.core.candidate import Candidate
from prunery.core.team import Team
from prunery.jobs.from_files import load_workload
from prunery.spec.errors import InputError
from prunery.spec.job import read_job
from prunery.tasks.objective import objective_for
from prunery.tasks.scoring import scorers_for
from prunery.tasks.teacher import Teacher
from prunery.tuning import shared
from prunery.tuning.base import Window
from prunery.tuning.registry import tuner_for


def flat(tensors):
    return torch.cat([each.detach().flatten() for each in tensors])


def sessions(job_file, *optimizers):
    team, job = Team(distributed.group.WORLD), read_job(Path(job_file))

    def workload(job):
        return load_workload(job, lambda at: Path(at.path), Path(job_file).parent, "cpu", {})

    work = workload(job)
    network, objective = work.original.copy().network, objective_for(work)
    batch, weights = next(work.train.sample(work.preprocessing, 17, 17)), list(network.parameters())
    whole = torch.autograd.grad(objective(network, batch), weights)
    own = batch.part(slice(team.rank, None, 2))
    (loss := objective(network, own)).backward()
    team.combine(len(own) / len(batch), loss, weights)
    torch.testing.assert_close(flat(each.grad for each in weights), flat(whole))

    in_parts = replace(work, accelerator=replace(work.accelerator, scoring_batch_size=50))
    alone, together = (Teacher(work.original, None, in_parts) for _ in range(2))
    torch.testing.assert_close(together.stored(team), alone.stored())

    for name in optimizers:
        training = job.training.model_validate({"optimizer": {"name": name}})
        tuner = tuner_for(workload(job.model_copy(update={"training": training})))
        candidate = work.original.copy()
        for _ in range(2):
            before = flat(candidate.network.parameters())
            _train(work, tuner, team, candidate, Window(objective, 1))
            mine, theirs = team.gathered(flat(candidate.network.parameters()))
            assert torch.equal(mine, theirs), name
            assert not torch.equal(mine, before), name


def _train(work, tuner, team, candidate: Candidate, window):
    if team.rank:
        shared.follow(tuner, team, lambda _: (candidate, window))
        return
    session = shared.SharedTuner(tuner, team, lambda *_: "same").start(candidate, window)
    for _ in session.train_epoch(0, 0, lambda: False):
        scorers = scorers_for(work)
        (spread,) = scorers.in_training(candidate, None, session.predictor).scores
        assert spread.rows.tolist() == scorers.in_training(candidate).scores[0].rows.tolist()
    team.order("done")


def compress(out):
    torch.manual_seed(0)
    x = torch.randn(901, 8)
    y = (x[:, 0] > x[:, 1]).long()
    model = nn.Sequential(nn.Linear(8, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Linear(64, 2))
    optimizer = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(40):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[:600]), y[:600]).backward()
        optimizer.step()

    def loader(rows):
        data = TensorDataset(x[rows], y[rows])
        return DataLoader(data, 32, sampler=DistributedSampler(data))

    def call(train, **more):
        return prunery.compress(
            nn.parallel.DistributedDataParallel(model),
            x[:2],
            train_loader=train,
            loss_fn=nn.functional.cross_entropy,
            validation_loader=loader(slice(600, None)),
            compression={"precision": "f32"},
            search={"finishing_epochs": 1, "initial_compression_rate_step": 0.4},
            **more,
        )

    team, result = Team(distributed.group.WORLD), call(loader(slice(600)), out=out)
    assert result.report.splits["validation"].samples == 301
    assert result.report.epochs >= 1
    assert result.model[0].out_features < 64
    assert torch.equal(*team.gathered(flat(result.model.state_dict().values())))
    refusals = {
        "as many samples": lambda: call([(x[:32], y[:32])] * (2 + team.rank)),
        "not the expected": lambda: call(loader(slice(600)), budget={"expected_baseline": 0.6}),
    }
    for words, wrong in refusals.items():
        try:
            wrong()
        except InputError as error:
            assert words in str(error), error
        else:
            raise AssertionError(words)


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    {"sessions": sessions, "compress": compress}[sys.argv[1]](*sys.argv[2:])
    distributed.destroy_process_group()
