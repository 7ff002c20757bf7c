"""From a `.pt2` file to a trainable module, running nothing that the file brings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from prunery.models.network import are_alike
from prunery.models.pt2.archive import open_archive
from prunery.models.pt2.assembly import assemble
from prunery.models.pt2.batch import free_the_batch
from prunery.models.pt2.canonical import canonicalise
from prunery.models.pt2.embedded import Embedded
from prunery.models.pt2.folding import fold_computed_weights
from prunery.models.pt2.graph import Graph, parse_graph
from prunery.models.pt2.lifted import Lifted, Program, Step
from prunery.models.pt2.masks import sharing_masks
from prunery.models.pt2.refusals import HOW_TO_EXPORT, MAX_SAMPLE_BYTES, unsupported
from prunery.models.pt2.rehearsal import Outcome, Rehearsal
from prunery.models.pt2.signature import Signature, parse_signature
from prunery.models.pt2.sizes import Unbaking, relaxed
from prunery.models.refusals import cause, refusal
from prunery.spec.errors import InputError

# Primes, so that no layer's size is likely to be taken for the batch.
LARGE_BATCHES = (251, 257)


@dataclass(frozen=True)
class Pt2:
    body: Lifted
    """In eval mode and float32, for a batch of any size."""
    signature: Signature
    embedded: Embedded
    output_shapes: list[tuple[int, ...]]
    """Of one sample."""


def read_pt2(path: Path) -> Pt2:
    """Raises `InputError`, and nothing else, for a file that cannot be used."""
    try:
        with open_archive(path) as archive:
            graph, signature = parse_graph(archive), parse_signature(archive)
            embedded = archive.embedded
        canonicalise(graph)
        fold_computed_weights(graph)
        body = assemble(graph)
        output_shapes = _generalise(body, graph, signature)
    except InputError:
        raise
    except Exception as error:
        # Any part of the file may be wrong, and torch has many ways of saying so.
        message = f"{path.name} is damaged, or is not a valid .pt2 ({cause(error)})."
        raise refusal(f"{message} {HOW_TO_EXPORT}", "invalid_model") from error
    return Pt2(body, signature, embedded, output_shapes)


def _generalise(body: Lifted, graph: Graph, signature: Signature) -> list[tuple[int, ...]]:
    """Frees the body from the sizes that it was exported with. Returns its outputs' shapes."""
    rehearsal, fixed, exported = Rehearsal(body, signature), signature.fixed_batch, body._program
    small_batch = 3 if fixed == 2 else 2
    large_batch = next(batch for batch in LARGE_BATCHES if batch != fixed)
    if fixed is None:
        small = rehearsal.run(exported.steps, small_batch, relaxed).succeeded()
        large = rehearsal.run(small.steps, large_batch).succeeded()
    else:
        literal = rehearsal.run(exported.steps, fixed).succeeded()
        large = free_the_batch(rehearsal, literal, fixed, large_batch)
        if large.failure or (small := rehearsal.run(large.steps, small_batch)).failure:
            raise _tied_to_batch(fixed)
    _check_outputs(large, large_batch, exported, signature)

    copies = [Step("function", "clone", ref, (ref,)) for ref in small.changed_inputs]
    steps = Unbaking(small.steps, (small.shapes, large.shapes), graph.shapes).steps()
    steps = sharing_masks(steps, exported.outputs, small.shapes)
    body._program = exported.with_steps([*copies, *steps])
    inputs = signature.example(small_batch)
    with torch.no_grad():
        outputs = body._program.run(body, inputs)
        if fixed is not None and literal.bytes <= small_batch * MAX_SAMPLE_BYTES:
            _compare(outputs, _in_fixed_batches(exported, body, inputs, fixed), fixed)
    return [tuple(output.shape[1:]) for output in outputs]


def _check_outputs(run: Outcome, batch: int, program: Program, signature: Signature) -> None:
    for name, ref in zip(signature.output_names, program.outputs, strict=True):
        if run.shapes[ref][:1] != (batch,):
            raise unsupported(f"The output '{name}' does not have the batch as its first axis.")


def _in_fixed_batches(
    program: Program, body: Lifted, inputs: Sequence[Tensor], fixed: int
) -> list[Tensor]:
    """Each output of the program as it was exported, with one row for each sample."""
    samples = len(inputs[0])
    batches = (torch.arange(-(-samples // fixed) * fixed) % samples).split(fixed)
    results = [program.run(body, [x[rows] for x in inputs]) for rows in batches]
    return [
        torch.cat([part.reshape(fixed, -1) for part in parts])[:samples]
        for parts in zip(*results, strict=True)
    ]


def _compare(outputs: Sequence[Tensor], expected: Sequence[Tensor], fixed: int) -> None:
    for output, wanted in zip(outputs, expected, strict=True):
        if not are_alike(output.reshape(len(output), -1), wanted, 1e-3):
            raise _tied_to_batch(fixed)


def _tied_to_batch(fixed: int) -> InputError:
    return refusal(
        f"The model was exported for batches of exactly {fixed}, and does not give the same "
        f"answers at other sizes. {HOW_TO_EXPORT}\n\nThat gives it a dynamic batch.",
        "fixed_batch",
    )
