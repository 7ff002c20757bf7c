"""How the rate rises in the initial phase."""


def exact(rate: float) -> float:
    """Drop float error, so that 0.1 + 0.2 is the same rate as 0.3."""
    return round(rate, 12)


def exponential_rate(initial: float, target: float, steps: int, epoch: int) -> float:
    """The rate at `epoch`: what is kept shrinks by one factor in each of `steps` epochs."""
    if epoch >= steps:
        return target
    return exact(1 - (1 - initial) * ((1 - target) / (1 - initial)) ** (epoch / steps))
