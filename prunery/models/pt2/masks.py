"""Let attention heads share one mask, since a copy for each head would fix their number."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from prunery.models.pt2.graph import Ref
from prunery.models.pt2.lifted import Step
from prunery.models.pt2.rehearsal import Shapes


def sharing_masks(steps: Sequence[Step], outputs: Sequence[Ref], shapes: Shapes) -> list[Step]:
    """Undoes what `MultiheadAttention` does to a padding mask. `shapes` are of a batch above 1.

    It expands the mask from (batch, 1, ...) over the heads, merges batch and heads, and may add
    an attention mask. The result goes to `baddbmm` or, split again, to fused attention.
    """
    readers: dict[Ref, list[Step]] = defaultdict(list)
    for step in steps:
        for ref in step.reads:
            readers[ref].append(step)

    def after(step: Step | None, op: str) -> Step | None:
        """The step that reads this one's result, if it is the only one and of this kind."""
        found = readers[step.outputs] if step and step.outputs not in outputs else []
        return found[0] if len(found) == 1 and found[0].op == op else None

    def rewritten(expand: Step) -> list[Step]:
        mask, copies = expand.args[0], shapes[expand.outputs]
        if len(copies) != 4 or shapes[mask] != (copies[0], 1, *copies[2:]):
            return []
        merge = after(expand, "following_view")
        if merge is None or shapes[merge.outputs] != (copies[0] * copies[1], *copies[2:]):
            return []
        last, changed = merge, [_alias(expand), _alias(merge)]
        if add := after(merge, "add"):
            others = [shapes.get(ref, ()) for ref in add.reads if ref != merge.outputs]
            if any(shape[:-2] not in ((), (1,)) for shape in others):
                return []
            last = add
        if (product := after(last, "baddbmm")) and product.args[0] == last.outputs:
            return [] if product.kwargs else [*changed, replace(product, target="masked_scores")]
        split = after(last, "following_view")
        attention = after(split, "scaled_dot_product_attention")
        if not split or not attention or attention.kwargs.get("attn_mask") != split.outputs:
            return []
        is_split_back = shapes[split.outputs] == (*copies[:2], *shapes[last.outputs][1:])
        return [*changed, _alias(split)] if is_split_back else []

    new = {one.outputs: one for step in steps if step.op == "expand" for one in rewritten(step)}
    return [new.get(s.outputs, s) if isinstance(s.outputs, Ref) else s for s in steps]


def _alias(step: Step) -> Step:
    return replace(step, target="alias", args=step.args[:1], kwargs={})
