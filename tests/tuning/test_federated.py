from contextlib import closing

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from prunery.spec.errors import InputError
from prunery.spec.optimizers import OPTIONS_BY_NAME
from prunery.spec.settings import Training
from prunery.tuning.base import Window
from prunery.tuning.federated.tuner import FederatedTuner
from tests.tuning.federated.splits import candidate_of, clusters, cross_entropy

PLAIN_SGD = {"name": "sgd", "lr": 0.1, "momentum": 0}
UNEQUAL = np.repeat([0, 1, 2], [5, 15, 40])
EVERYONE_ONCE = {"partition": "natural", "fraction": 1, "batch_size": 100}


def perceptron(*middle):
    torch.manual_seed(0)
    return candidate_of(nn.Linear(6, 8), *middle, nn.ReLU(), nn.Linear(8, 4))


def tuner_for(split, *, optimizer=PLAIN_SGD, threads=1, **federated):
    training = Training(optimizer=optimizer, threads=threads, federated=federated)
    return closing(FederatedTuner(split, training, threads))


def rounds_of(tuner, candidate, window=None, epochs=(0,), interrupted=False):
    session = tuner.start(candidate, window or Window(cross_entropy, epochs=None))
    return [
        pause
        for epoch in epochs
        for pause in session.train_epoch(epoch, epoch, lambda: interrupted)
    ]


def central_step(candidate, split, rate=0.1, penalty=lambda network: 0):
    """The weights after one gradient step on the whole split, and the loss before it."""
    network = candidate.copy().network
    outputs = network(torch.from_numpy(split.features.values[split.rows]))[0]
    loss = F.cross_entropy(outputs, torch.from_numpy(split.labels["output"])) + penalty(network)
    loss.backward()
    return {name: w - rate * w.grad for name, w in network.named_parameters()}, loss.item()


@pytest.mark.parametrize("threads", [1, 2])
def test_one_full_batch_round_is_one_central_gradient_step(threads):
    split, candidate = clusters(60, clients=UNEQUAL), perceptron()
    expected, loss = central_step(candidate, split)
    with tuner_for(split, threads=threads, **EVERYONE_ONCE) as tuner:
        (pause,) = rounds_of(tuner, candidate)
        assert tuner.bytes_per_round(candidate) == pause.exchange.bytes_sent
    torch.testing.assert_close(candidate.network.state_dict(), expected)
    assert pause.exchange.clients == [0, 1, 2]
    assert pause.exchange.loss == pytest.approx(loss)
    assert pause.exchange.bytes_sent == 3 * 2 * 4 * (6 * 8 + 8 + 8 * 4 + 4)


def test_clients_follow_the_windows_penalty_scale_and_annealing():
    def penalty(network):
        return network.body[0].weight.square().sum()

    split, candidate = clusters(60, clients=UNEQUAL), perceptron()
    expected, _ = central_step(candidate, split, 0.1 * 0.5 * 0.5, penalty)
    with tuner_for(split, **EVERYONE_ONCE) as tuner:
        rounds_of(tuner, candidate, Window(cross_entropy, 2, 0.5, penalty), epochs=[1])
    torch.testing.assert_close(candidate.network.state_dict(), expected)


def test_batch_norm_statistics_are_averaged_and_masks_are_kept():
    split = clusters(60, clients=UNEQUAL)
    candidate = candidate_of(nn.BatchNorm1d(6, momentum=1.0), nn.Linear(6, 4))
    masks = {"gate": torch.tensor([0.1, 1.0]), "causal": torch.tensor([0.0, -torch.inf])}
    for name, mask in masks.items():
        candidate.network.register_buffer(name, mask.clone())
    with tuner_for(split, **EVERYONE_ONCE) as tuner:
        rounds_of(tuner, candidate)
    mean = torch.from_numpy(split.features.values.mean(0))
    torch.testing.assert_close(candidate.network.body[0].running_mean, mean)
    assert all(torch.equal(candidate.network.get_buffer(name), masks[name]) for name in masks)


def test_the_result_does_not_depend_on_the_number_of_workers():
    def result(threads):
        candidate = perceptron(nn.BatchNorm1d(8, momentum=None), nn.Dropout(0.3))
        options = {"clients": 10, "fraction": 0.5, "partition": "dirichlet", "local_epochs": 2}
        with tuner_for(clusters(300), optimizer={}, threads=threads, **options) as tuner:
            pauses = rounds_of(tuner, candidate, epochs=[0, 1])
        return pauses, {name: w.tolist() for name, w in candidate.network.state_dict().items()}

    assert result(1) == result(2) == result(3)


def test_a_resumed_session_equals_an_unbroken_one():
    unbroken, broken = perceptron(nn.Dropout(0.3)), perceptron(nn.Dropout(0.3))
    window = Window(cross_entropy, epochs=2)
    with tuner_for(clusters(120), clients=6, fraction=0.5) as tuner:
        rounds_of(tuner, unbroken, window, epochs=[0, 1])
        first = tuner.start(broken, window)
        list(first.train_epoch(0, 0, lambda: False))
    with tuner_for(clusters(120), clients=6, fraction=0.5) as tuner:
        second = tuner.start(broken, window)
        second.load_state_dict(first.state_dict())
        list(second.train_epoch(1, 1, lambda: False))
    expected = unbroken.network.state_dict()
    torch.testing.assert_close(broken.network.state_dict(), expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("options", "drawn", "rounds"),
    [
        ({"fraction": 0.1}, 10, 10),
        ({"fraction": 0.29}, 29, 4),
        ({"fraction": 0.001, "rounds_per_epoch": 2}, 1, 2),
    ],
)
def test_the_fraction_sets_the_clients_of_a_round_and_the_rounds_of_an_epoch(
    options, drawn, rounds
):
    with tuner_for(clusters(100), **options) as tuner:
        pauses = rounds_of(tuner, perceptron())
    assert [pause.fraction for pause in pauses] == [(n + 1) / rounds for n in range(rounds)]
    assert {len(set(pause.exchange.clients)) for pause in pauses} == {drawn}
    assert pauses[0].exchange.clients != pauses[1].exchange.clients


def test_an_interrupted_round_calls_no_more_clients():
    with tuner_for(clusters(100), fraction=1) as tuner:
        (pause,) = rounds_of(tuner, perceptron(), interrupted=True)
    assert len(pause.exchange.clients) == 1


@pytest.mark.parametrize("threads", [1, 2])
def test_failed_clients_are_left_out_and_recorded(threads):
    def fragile(network, batch):
        if batch.inputs[0][:, -1].max() == 1:
            raise OSError("The disk is gone.")
        return cross_entropy(network, batch)

    split, candidate = clusters(60, clients=UNEQUAL), perceptron()
    split.features.values[0, -1], split.features.values[59, -1] = 1, np.inf
    expected, loss = central_step(candidate, split.subset(np.arange(5, 20)))
    with tuner_for(split, threads=threads, **EVERYONE_ONCE) as tuner:
        (pause,) = rounds_of(tuner, candidate, Window(fragile, epochs=None))
    torch.testing.assert_close(candidate.network.state_dict(), expected)
    assert (pause.exchange.clients, pause.loss) == ([1], pytest.approx(loss))
    assert pause.exchange.left_out == {
        0: "OSError: The disk is gone.",
        2: "It returned non-finite weights.",
    }


def test_a_round_with_no_update_changes_nothing():
    split, candidate = clusters(60, clients=UNEQUAL), perceptron()
    split.features.values[0, -1] = np.nan
    with tuner_for(split, partition="natural", fraction=0.3, rounds_per_epoch=12) as tuner:
        session = tuner.start(candidate, Window(cross_entropy, epochs=None))
        before, empty = candidate.network.body[0].weight.clone(), 0
        for pause in session.train_epoch(0, 0, lambda: False):
            after = candidate.network.body[0].weight.clone()
            assert torch.equal(before, after) == (pause.exchange.loss is None)
            before, empty = after, empty + (pause.exchange.loss is None)
    assert 0 < empty < 12


def test_training_in_which_every_client_fails_ends_with_the_cause():
    diverging = {**PLAIN_SGD, "lr": 1e30}
    with (
        tuner_for(clusters(400), optimizer=diverging, clients=4, fraction=1) as tuner,
        pytest.raises(InputError, match=r"All 4 clients.*non-finite.*optimizer\.lr"),
    ):
        rounds_of(tuner, perceptron())


@pytest.mark.parametrize("name", OPTIONS_BY_NAME)
def test_every_optimizer_lowers_the_loss_at_a_client(name):
    split, candidate = clusters(160), perceptron()
    before = central_step(candidate, split)[1]
    with tuner_for(split, optimizer={"name": name}, clients=2, fraction=1) as tuner:
        rounds_of(tuner, candidate, epochs=[0, 1])
    assert central_step(candidate, split)[1] < before
