"""Where the time goes, before and after."""

from typing import Any

from prunery.runtimes.base import Profile
from prunery.spec.report import LayerTime


def time_fields(before: Profile, after: Profile, latencies: list[float]) -> dict[str, Any]:
    """Counters leave out the call itself, so they are scaled to add up to each model's latency."""
    old, new = (
        {name: ms * latency / sum(each.by_layer.values()) for name, ms in each.by_layer.items()}
        for each, latency in zip((before, after), latencies, strict=False)
    )
    kinds, total = after.by_operator, sum(after.by_operator.values())
    return {
        "time_by_operator": {
            kind: round(kinds[kind] / total, 3) for kind in sorted(kinds, key=lambda at: -kinds[at])
        },
        "time_by_layer": [
            LayerTime(layer=name, baseline_ms=old.get(name, 0), compressed_ms=new.get(name, 0))
            for name in old | new
        ],
    }
