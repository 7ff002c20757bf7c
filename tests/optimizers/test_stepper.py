import json
import math
from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils import _pytree as pytree

from prunery.optimizers.registry import build_optimizer
from prunery.optimizers.stepper import Stepper
from prunery.spec.optimizers import OPTIONS_BY_NAME, parse_optimizer
from tests.optimizers.problems import NoisyNetwork, closure_of, three_classes

INPUTS, LABELS = three_classes()
BACKTRACKING = [name for name in OPTIONS_BY_NAME if name.startswith(("adaptive", "spokoiny"))]


def stepper_for(network, *, weight_decay=0.0, lr_scale=1.0, samples=48, **options):
    return Stepper(
        network,
        parse_optimizer(options),
        weight_decay=weight_decay,
        lr_scale=lr_scale,
        batch_size=16,
        samples=samples,
    )


def train(stepper, network, steps):
    for step in steps:
        torch.manual_seed(step)
        stepper.step(lambda: F.cross_entropy(network(INPUTS), LABELS), step / 40)


@pytest.fixture
def network():
    torch.manual_seed(0)
    return NoisyNetwork()


@pytest.mark.parametrize("name", OPTIONS_BY_NAME)
def test_it_learns_in_a_users_own_loop(name, network):
    optimizer = build_optimizer(list(network.parameters()), parse_optimizer({"name": name}), 1e-4)
    unused = network.unused.weight.clone()
    closure = closure_of(optimizer, lambda: F.cross_entropy(network(INPUTS), LABELS))
    losses = [optimizer.step(closure).item() for _ in range(40)]
    assert losses[-1] < 0.6 * losses[0]
    assert torch.equal(network.unused.weight, unused)
    assert network.conv.weight.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("name", OPTIONS_BY_NAME)
def test_a_resumed_run_equals_an_unbroken_one(name, network):
    options = {"name": name, "stage_steps": 8} if name == "spokoiny_restarts" else {"name": name}
    unbroken = stepper_for(network, weight_decay=1e-3, **options)
    train(unbroken, network, range(19))
    with unbroken.evaluated():
        copy = deepcopy(network)

    # As in a checkpoint: contiguous tensors in one file, and the rest as JSON.
    tensors = []
    outline = pytree.tree_map_only(
        torch.Tensor,
        lambda t: tensors.append(t.contiguous().clone()) or f"tensor {len(tensors) - 1}",
        unbroken.state_dict(),
    )
    stored = pytree.tree_map_only(
        str,
        lambda text: tensors[int(text[7:])] if text.startswith("tensor ") else text,
        json.loads(json.dumps(outline, allow_nan=False)),
    )
    resumed = stepper_for(copy, weight_decay=1e-3, **options)
    resumed.load_state_dict(stored)

    train(unbroken, network, range(19, 36))
    train(resumed, copy, range(19, 36))
    torch.testing.assert_close(copy.state_dict(), network.state_dict(), rtol=0, atol=0)
    assert resumed.step_size == unbroken.step_size > 0


@pytest.mark.parametrize("own_loop", [True, False])
@pytest.mark.parametrize("name", BACKTRACKING)
def test_trials_see_the_same_dropout_and_leave_no_trace(name, own_loop, network):
    once = deepcopy(network)
    torch.manual_seed(1)
    F.cross_entropy(once(INPUTS), LABELS).backward()
    next_random = torch.rand(1)

    draws = []

    def loss():
        draws.append(torch.rand(1, generator=torch.default_generator.clone_state()).item())
        return F.cross_entropy(network(INPUTS), LABELS)

    torch.manual_seed(1)
    if own_loop:
        optimizer = build_optimizer(list(network.parameters()), parse_optimizer({"name": name}))
        optimizer.step(closure_of(optimizer, loss))
    else:
        stepper_for(network, name=name).step(loss, None)
    assert len(draws) > 1 and len(set(draws)) == 1
    assert torch.rand(1) == next_random
    torch.testing.assert_close(dict(network.named_buffers()), dict(once.named_buffers()))
    torch.testing.assert_close(network.head.weight.grad, once.head.weight.grad)


@pytest.mark.parametrize("name", BACKTRACKING)
def test_it_learns_inside_one_autocast_block(name, network):
    stepper = stepper_for(network, name=name)
    with torch.autocast("cpu", torch.bfloat16):
        losses = [
            stepper.step(lambda: F.cross_entropy(network(INPUTS), LABELS), None) for _ in range(60)
        ]
    assert min(losses[-10:]) < 0.5 * losses[0]


@pytest.mark.parametrize("name", BACKTRACKING)
def test_a_missing_closure_is_explained(name, network):
    optimizer = build_optimizer(list(network.parameters()), parse_optimizer({"name": name}))
    with pytest.raises(TypeError, match=r"step\(closure\)"):
        optimizer.step()


def descend(slopes, progress=None, **options):
    """Where a weight that starts at 1 ends after these gradients."""
    layer = nn.Linear(1, 1, bias=False).double()
    nn.init.ones_(layer.weight)
    stepper = stepper_for(layer, **options)
    for slope in slopes:
        stepper.step(lambda slope=slope: slope * layer.weight.sum(), progress)
    return layer.weight.item()


# After gradients 4 and 0 with both betas at 1/2, Adam's corrected mean is 4, then 4/3. Its raw
# second moment is 8, then 4, to be divided by 1/2, then 3/4. AMSGrad keeps the 8.
@pytest.mark.parametrize(
    ("options", "slopes", "expected"),
    [
        ({"name": "sgd", "momentum": 0.5}, [4, 2], 1 - 0.4 - 0.4),
        ({"name": "sgd", "momentum": 0.5, "nesterov": True}, [4], 1 - 0.6),
        ({"name": "sgd", "weight_decay": 2.0}, [4], 1 - 0.6),
        ({"name": "adagrad"}, [4, 3], 1 - 0.1 - 0.1 * 3 / 5),
        ({"name": "adam", "betas": [0.5, 0.5]}, [4, 0], 0.9 - 0.4 / 3 / math.sqrt(16 / 3)),
        ({"name": "amsgrad", "betas": [0.5, 0.5]}, [4, 0], 0.9 - 0.4 / 3 / math.sqrt(32 / 3)),
        ({"name": "adam", "weight_decay": 2.0}, [4], 0.9),
        ({"name": "adamw", "weight_decay": 2.0}, [4], 0.8 - 0.1),
    ],
)
def test_torchs_optimizers_get_their_options(options, slopes, expected):
    assert descend(slopes, lr=0.1, **options) == pytest.approx(expected)


def test_the_learning_rate_is_scaled_and_annealed():
    assert descend([1], 0.5, name="sgd", lr=0.4, lr_scale=0.5) == pytest.approx(1 - 0.1)
    assert descend([1], 1.0, name="sgd") == 1


def test_the_default_is_annealed_but_has_no_rate_to_scale():
    assert descend([1], lr_scale=0.1) == descend([1]) < descend([1], 0.5) < 1


def test_only_spokoiny_sizes_its_own_batches(network):
    assert stepper_for(network, name="adam").batch_size() == 16
    assert stepper_for(network, name="spokoiny", samples=1000).batch_size() == 100
    assert stepper_for(network, name="spokoiny", samples=48).batch_size() == 48
