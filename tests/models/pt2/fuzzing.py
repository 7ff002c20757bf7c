"""Damage a valid `.pt2` at random. For a long run: python -m tests.models.pt2.fuzzing 20000"""

import copy
import random
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from prunery.models.pt2.operators import ALLOWED
from prunery.models.pt2.reader import read_pt2
from prunery.spec.errors import InputError
from tests.models.pt2.archives import GRAPH, WEIGHTS, Varied, members_of, save, write

NUMBERS = [0, 1, -1, 2, 3, 4, 7, -5, 64, 10**7, 2**31, 2**62, -(2**63), 10**30]
STRANGERS = [None, True, 0.5, "NaN", "", "x", "__class__", "a.b", [], {}, [[]], {"as_int": 1}]


def places(value, wanted=lambda key: key != "tensor_values"):
    """Each container and key below `value`. Declared shapes would drown out the rest."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        if wanted(key):
            yield from places(value[key])


def damaged(members, rng):
    members = copy.deepcopy(members)
    graph = members[GRAPH]["graph_module"]["graph"]
    document = rng.choice(
        [graph["nodes"]] * 5 + [graph["tensor_values"], members[GRAPH], members[WEIGHTS]]
    )
    everywhere = list(places(document))
    holder, key = rng.choice(everywhere)
    match rng.randrange(10):
        case 0:
            del holder[key]
        case 1:
            holder[key] = rng.choice(STRANGERS)
        case 2 | 3:
            alike = [other[at] for other, at in everywhere if at == key]
            holder[key] = copy.deepcopy(rng.choice(alike))
        case 4:
            op = rng.choice(sorted(ALLOWED))
            overload = rng.choice(getattr(torch.ops.aten, op).overloads())
            rng.choice(graph["nodes"])["target"] = f"torch.ops.aten.{op}.{overload}"
        case 5:
            name = rng.choice(sorted(members))
            members[name] = rng.randbytes(rng.choice([0, 4, 16, 4096]))
        case _:
            numbers = [(h, k) for h, k in everywhere if type(h[k]) is int and k != "kind"]
            holder, key = rng.choice(numbers)
            holder[key] = rng.choice(NUMBERS)
    return members


def fuzz(folder, seeds):
    """How often each ending came. Anything but a model that runs, or an `InputError`, raises."""
    torch.manual_seed(0)
    module, inputs, path = Varied().eval(), (torch.randn(2, 2, 4, 4),), folder / "damaged.pt2"
    originals = [members_of(save(module, inputs, path, batch=batch)) for batch in (None, 1)]
    endings = Counter()
    for seed in seeds:
        rng = random.Random(seed)
        if seed % 8:
            write(damaged(rng.choice(originals), rng), path)
        else:
            raw = bytearray(write(originals[0], path).read_bytes())
            # The zip's directory is at its end.
            raw[-rng.randrange(1, rng.choice([2000, len(raw)]))] = rng.randrange(256)
            path.write_bytes(raw[: rng.choice([None, None, rng.randrange(len(raw))])])
        try:
            pt2 = read_pt2(path)
        except InputError as error:
            endings[error.code] += 1
        else:
            pt2.body(*pt2.signature.example(2))
            endings["model"] += 1
    return endings


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print(dict(fuzz(Path(scratch), range(int(sys.argv[1])))))
