import numpy as np
import pytest
import torch
from torch import nn

from prunery.core.accelerator import Accelerator
from prunery.core.candidate import Candidate
from prunery.core.feed import SplitFeed
from prunery.data.dataset import Features, Split
from prunery.models.network import Network
from prunery.search.budget import Thresholds
from prunery.spec.budget import Allowance
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.settings import Training
from prunery.trainer.checkpoint.state import Trend
from prunery.trainer.goals import WithinBudget
from prunery.tuning.base import Window
from prunery.tuning.central import CentralTuner
from prunery.tuning.constants import BATCH_NORM_BATCHES

SAMPLES = np.random.default_rng(0).normal(5, 1, (2048, 2)).astype(np.float32)
BATCH = 16
NO_PREPROCESSING = Preprocessing(inputs=[])


class Rows(Features):
    def take(self, rows, rng=None):
        return (SAMPLES[rows],)


def feed_of(samples):
    return SplitFeed(Split(Rows(), np.arange(samples), {}))


def train(samples, pretrained):
    network = Network(nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))).eval()
    cpu = Accelerator(torch.device("cpu"), False, False, 64)
    window = Window(lambda model, batch: (model(*batch.inputs)[0] - 1).square().mean(), 1)
    tuner = CentralTuner(feed_of(samples), Training(), BATCH, cpu, 2, pretrained)
    session = tuner.start(Candidate(network, NO_PREPROCESSING), window)
    return network.body, [pause.fraction for pause in session.train_epoch(0, 0, lambda: False)]


@pytest.mark.parametrize(("samples", "pretrained"), [(128, False), (2048, True)])
def test_the_averaged_model_has_its_own_batch_norm_statistics(samples, pretrained):
    (linear, norm), _ = train(samples, pretrained)
    (batch,) = feed_of(samples).sample(NO_PREPROCESSING, BATCH_NORM_BATCHES * BATCH, samples)
    torch.testing.assert_close(norm.running_mean, linear(*batch.inputs).mean(0).detach())


def test_a_pretrained_model_keeps_its_statistics_when_samples_are_few():
    (_, norm), _ = train(128, pretrained=True)
    assert not norm.running_mean.any()


def test_the_first_pauses_come_sooner():
    assert train(2048, pretrained=False)[1] == [0.125, 0.25, 0.5, 1]


@pytest.mark.parametrize(
    ("margins", "noise", "gives_up"),
    [
        ((-5, -4), 0.3, True),
        ((-3, -1.5), 0.3, False),
        ((-1, -1), 2, False),
        ((-5, -4), None, False),
    ],
)
def test_a_trial_gives_up_only_when_even_a_generous_forecast_misses(margins, noise, gives_up):
    recent = list(zip((0.5, 1.0), margins, strict=True))
    trend = Trend(best_scores=(0,), best_margin=margins[1], epochs=1, recent=recent)
    goal = WithinBudget(Thresholds.of([Allowance()], [True], [1.0]), noise)
    assert goal.is_over(trend, 3) == gives_up
