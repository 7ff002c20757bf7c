import math

import numpy as np
import pytest
import torch

from prunery.optimizers.geometry import Entropy, PNorm
from prunery.optimizers.spokoiny import RestartedSpokoiny, Spokoiny
from tests.optimizers.problems import closure_of, point


def test_it_follows_a_quadratic_worked_by_hand():
    # For f = 2 x^2 the trial is x (1 - 2 / L). It is accepted if L >= 2, and at L = 1.25 only
    # if 3.84 x^2 <= eps / 10 = 1e-4.
    x = point(1.0)
    optimizer = Spokoiny([x], min_batch_size=1)
    closure = closure_of(optimizer, lambda: 2 * x.square().sum())
    assert optimizer.batch_size() == 100
    trace = [
        (5.0, 0.6, 200),
        (2.5, 0.12, 400),
        (2.5, 0.024, 400),
        (2.5, 0.0048, 400),
        (1.25, -0.00288, 800),
    ]
    for lipschitz, position, batch in trace:
        before = 2 * x.item() ** 2
        assert optimizer.step(closure).item() == pytest.approx(before)
        assert (optimizer.lipschitz, optimizer.batch_size()) == (lipschitz, batch)
        assert x.item() == pytest.approx(position)


def test_weight_decay_is_the_same_as_a_penalty_in_the_loss():
    x, y = point(1.0, -2.0), point(1.0, -2.0)
    decayed, plain = Spokoiny([x], weight_decay=7.0), Spokoiny([y])
    for _ in range(6):
        decayed.step(closure_of(decayed, lambda: (x - 3).square().sum()))
        plain.step(closure_of(plain, lambda: ((y - 3).square() + 3.5 * y.square()).sum()))
        assert decayed.lipschitz == plain.lipschitz
        torch.testing.assert_close(x, y)


def test_a_non_finite_trial_is_a_failure():
    # From x = 2 the gradient is 1/2, so L = 0.125 lands on 0, L = 0.25 on 1 and L = 0.5 on 1.5.
    # At 1 the loss falls by 0.307, more than the 0.25 required.
    x = point(2.0)
    optimizer = Spokoiny([x], lipschitz=0.125)
    optimizer.step(closure_of(optimizer, lambda: (x - x.log()).sum()))
    assert (x.item(), optimizer.lipschitz) == (1.0, 0.25)


def test_it_stays_put_when_no_trial_is_accepted():
    x, losses = point(1.0), iter([1.0])
    optimizer = Spokoiny([x])
    optimizer.step(closure_of(optimizer, lambda: x.sum() * next(losses, math.nan)))
    assert (x.item(), optimizer.lipschitz) == (1.0, 10.0)


def test_l_has_a_floor_at_a_zero_gradient():
    x = point(0.0)
    optimizer = Spokoiny([x])
    for _ in range(60):
        optimizer.step(closure_of(optimizer, lambda: x.square().sum()))
    assert (x.item(), optimizer.lipschitz, optimizer.batch_size()) == (0.0, 1e-8, 1024)


def test_the_entropy_step_is_the_multiplicative_update():
    x, costs = point(0.5, 0.3, 0.2), torch.tensor([1.0, 0.0, 2.0], dtype=torch.float64)
    optimizer = Spokoiny([x], lipschitz=1.0, geometry=Entropy())
    for _ in range(3):
        optimizer.step(closure_of(optimizer, lambda: costs @ x))
    # A linear loss accepts every trial, so the steps are 1, 2 and 4.
    expected = np.array([0.5, 0.3, 0.2]) * np.exp(-7 * costs.numpy())
    assert x.tolist() == pytest.approx(expected / expected.sum())


@pytest.mark.parametrize("p", [1.2, 1.5, 2.0])
def test_the_p_norm_step_solves_its_optimality_condition(p):
    def mirrored(at):
        at = at.detach().clone().requires_grad_()
        return torch.autograd.grad(at.norm(p).square() / 2, at)[0]

    x, costs = point(0.5, -0.3, 2.0), torch.tensor([1.0, -4.0, 2.0], dtype=torch.float64)
    expected = mirrored(x) - costs / 10
    optimizer = Spokoiny([x], geometry=PNorm(p))
    optimizer.step(closure_of(optimizer, lambda: costs @ x))
    torch.testing.assert_close(mirrored(x), expected)


def test_mirror_descent_finds_a_minimum_from_zero():
    x, target = point(0.0, 0.0, 0.0), torch.tensor([2.0, 0.0, -1.0], dtype=torch.float64)
    optimizer = Spokoiny([x], tolerance=1e-9, geometry=PNorm(1.5))
    for _ in range(60):
        optimizer.step(closure_of(optimizer, lambda: (x - target).square().sum()))
    torch.testing.assert_close(x, target, atol=1e-3, rtol=0)


def test_a_restart_begins_at_the_weighted_average_with_half_the_tolerance():
    # The trace above: 0.6 at step size 0.1, then 0.12 at step size 0.2.
    x = point(1.0)
    optimizer = RestartedSpokoiny([x], stage_steps=2)
    for _ in range(2):
        optimizer.step(closure_of(optimizer, lambda: 2 * x.square().sum()))
    assert x.item() == pytest.approx((0.1 * 0.6 + 0.2 * 0.12) / 0.3)
    assert optimizer.batch_size() == 800


def gaps_by_stage(method, **options):
    """The error after each 20 steps on a strongly convex quadratic with sampled gradients."""
    generator = torch.Generator().manual_seed(0)
    curvatures = torch.linspace(1, 4, 50, dtype=torch.float64)
    x = point(*[1.0] * 50)
    optimizer = method([x], tolerance=0.05, variance=1.0, max_batch_size=10**9, **options)
    gaps = []
    for step in range(1, 241):
        noise = torch.randn(50, generator=generator).double() / math.sqrt(optimizer.batch_size())
        optimizer.step(closure_of(optimizer, lambda z=noise: curvatures @ x.square() / 2 + z @ x))
        if step % 20 == 0:
            gaps.append((curvatures @ x.square() / 2).item())
    return np.array(gaps)


def test_restarts_converge_linearly_where_the_plain_method_stalls():
    def factor_per_stage(gaps):
        return np.exp(np.polyfit(np.arange(len(gaps) - 1), np.log(gaps[1:]), 1)[0])

    plain, restarted = gaps_by_stage(Spokoiny), gaps_by_stage(RestartedSpokoiny, stage_steps=20)
    assert factor_per_stage(plain) > 0.9
    assert factor_per_stage(restarted) < 0.6
    assert restarted[-1] < plain.min() / 100
