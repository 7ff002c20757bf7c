import math

import pytest

from prunery.optimizers.a2grad import A2Grad
from tests.optimizers.problems import closure_of, point

# Worked by hand for f = x^2 / 2 from x = 1, with L = beta = 1 and rho = 1/2.
# k = 0: G = 1 and d = 0, so x = 1 - 1/2, and the average is x.
# k = 1: y = G = 1/2, the mean gradient is 3/4 and d^2 = 1/16. Every h is 1/4, so
#        x = 1/2 - (1/2) / (1 + 1/4) = 1/10, and the average is 1/6 + 1/15 = 7/30.
# k = 2: y = G = 1/6, the mean gradient is 5/9 and d^2 = 49/324. Now the weightings differ.
THIRD_H = {
    "uniform": math.sqrt(1 / 16 + 49 / 324),
    "incremental": math.sqrt(4 / 9 / 16 + 49 / 324),
    "exponential": math.sqrt(3 * (1 / 64 + 49 / 648)),
}


@pytest.mark.parametrize("weighting", THIRD_H)
def test_it_follows_a_trace_worked_by_hand(weighting):
    x = point(1.0)
    optimizer = A2Grad([x], weighting=weighting, beta=1.0, lipschitz=1.0)
    third = 1 / 10 - (1 / 6) / (2 / 3 + THIRD_H[weighting])
    for average in (1 / 2, 7 / 30, (7 / 30 + third) / 2):
        optimizer.step(closure_of(optimizer, lambda: x.square().sum() / 2))
        optimizer.eval()
        assert x.item() == pytest.approx(average)


def test_without_a_closure_the_parameters_hold_the_next_gradient_point():
    x = point(1.0)
    optimizer = A2Grad([x], beta=1.0, lipschitz=1.0)
    for expected in (1 / 2, 1 / 6):
        closure_of(optimizer, lambda: x.square().sum() / 2)()
        optimizer.step()
        assert x.item() == pytest.approx(expected)


def test_exponential_weights_never_forget_the_worst_noise():
    x, slopes = point(0.0), iter([0.0, 2.0, 1.0])
    optimizer = A2Grad([x], weighting="exponential", beta=1.0, lipschitz=1.0)
    for _ in range(3):
        optimizer.step(closure_of(optimizer, lambda: next(slopes) * x.sum()))
    # d^2 is 0, 1, 0, so u is 0, 1/2, 1/4 and v stays at 1/2.
    assert optimizer.step_size == pytest.approx(1 / (2 / 3 + math.sqrt(3 / 2)))
