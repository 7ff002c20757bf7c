"""A tag for each word, scored by whole entities."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from prunery.core.evaluation import ByClass
from prunery.core.feed import Tensors
from prunery.inference.logits import as_logits
from prunery.inference.spans import Sentence, entities, entity_types
from prunery.models.network import Model, tensors_in
from prunery.spec.budget import Allowance
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import OutputSpec
from prunery.tasks.base import LabelLoss, Metric, Task, chosen_class
from prunery.tasks.class_metrics import f1
from prunery.tasks.classification import Logits


class Entities(Task):
    class_axis = -1
    classes_needed = "the tags, such as O and B-PER"

    @staticmethod
    def frames_in(targets: Any, needs_labels: bool) -> list[Sentence]:
        """From transformers' form: a tag at each word's first token, and -100 elsewhere."""
        tags = targets.get("labels") if isinstance(targets, Mapping) else targets
        if not isinstance(tags, Tensor) or tags.ndim != 2:
            raise InputError(
                "A tagger's batch needs labels of (samples, tokens), with -100 where no word "
                "starts.",
                code="invalid_loader",
            )
        rows = tags.cpu().numpy()
        return [
            Sentence("", [], np.flatnonzero(at >= 0).tolist(), at[at >= 0].tolist()) for at in rows
        ]

    def label_loss(self, model: Model, balanced: Mapping[str, np.ndarray] | None) -> LabelLoss:
        def loss(outputs: Any, targets: Any) -> Tensor:
            spec = self.outputs[0]
            sentences, logits = (
                targets[spec.name],
                as_logits(spec, tensors_in(outputs)[0], -1, torch),
            )
            words = torch.cat([y[at.positions] for y, at in zip(logits, sentences, strict=True)])
            tags = torch.tensor([tag for at in sentences for tag in at.tags], device=words.device)
            return F.cross_entropy(words, tags.long(), reduction="sum") / max(len(tags), 1)

        return loss

    def distillation_loss(
        self, outputs: Tensors, taught: Tensors, labelled: Collection[str], temperature: float
    ) -> Tensor:
        return Logits(self.outputs[0]).distillation_loss(outputs[0], taught[0], temperature)

    def answers(self, name: str, outputs: Mapping[str, Tensor], labels: Any) -> list[list[int]]:
        best = as_logits(self.outputs[0], outputs[name], -1, torch).argmax(2)
        return [row[at.positions].tolist() for row, at in zip(best, labels, strict=True)]

    def metrics(self, allowance: Allowance, output: OutputSpec, field: str) -> dict[str, Metric]:
        tags = output.classes or []
        kinds = entity_types(tags)
        chosen = chosen_class(allowance, kinds, field)

        def row(given: list[int], right: list[int]) -> np.ndarray:
            """For each type: the entities that are right, that there are, and that were found."""
            found, true = (set(entities([tags[at] for at in each])) for each in (given, right))
            counts = (Counter(kind for kind, _, _ in each) for each in (found & true, true, found))
            return np.array([[each[kind] for kind in kinds] for each in counts])

        def rows(answers: list[list[int]], sentences: list[Sentence]) -> np.ndarray:
            return np.stack(list(map(row, answers, (each.tags or [] for each in sentences))))

        def agreements(own: list[list[int]], baselines: list[list[int]]) -> np.ndarray:
            pairs = zip(own, baselines, strict=True)
            return np.array([(np.equal(one, other).sum(), len(one)) for one, other in pairs])

        def overall(rows: np.ndarray) -> float:
            counts = rows.sum(0)
            return float(f1(counts.sum(1) if chosen is None else counts[:, chosen]))

        return {
            "entity_f1": Metric(
                output.name,
                rows,
                overall,
                by_class=lambda rows: ByClass("f1", rows[:, 1].sum(0), f1(rows.sum(0)), kinds),
            ),
            "agreement": Metric(
                output.name,
                agreements,
                lambda rows: rows[:, 0].sum() / rows[:, 1].sum(),
            ),
        }
