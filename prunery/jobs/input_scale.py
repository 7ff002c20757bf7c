"""Refuses a trained model whose inputs are not scaled as they were in its training.

Such a model scores poorly, fine-tuning mends that, and the result then fails on its owner's inputs.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from prunery.core.feed import SplitFeed
from prunery.core.workload import Workload
from prunery.data.dataset import Split
from prunery.models.copying import detached_copy, moved
from prunery.models.network import Network
from prunery.models.refusals import MODEL_FAULTS
from prunery.search.pass_mark import paired_error
from prunery.search.score import Score
from prunery.spec.budget import Allowance
from prunery.spec.dataset import DatasetSource
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import ImageSteps, Preprocessing
from prunery.spec.seams import TASK_FACTS
from prunery.spec.settings import Settings
from prunery.tasks.base import task_for
from prunery.tasks.scoring import FeedScorer, metrics_for
from prunery.trainer.constants import CLEAR_ERRORS

SAMPLES = (128, 1024)
"""Only a scaling that is ahead on the first few is tried on the rest."""
BATCH_SIZE = 32
IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


@dataclass(frozen=True)
class Scaling:
    change: Callable[[Tensor], Tensor]
    key: str
    remedy: str


def refuse_misscaled_inputs(work: Workload, split: Split, source: DatasetSource) -> None:
    model, steps = work.accelerator.predictor(work.model.network), work.preprocessing
    task = task_for(work.settings.task_name, steps)
    (metric,) = metrics_for(task, [_of_all_classes(work.settings)], work.labelled)
    order = np.random.default_rng(0).permutation(len(split))
    if (
        len(steps.inputs) > 1
        or steps.text
        or steps.sound
        or metric.is_judged
        or None in steps.inputs[0].shape[1:2]
    ):
        return
    (first,) = split.inputs(order[: SAMPLES[0]])
    rivals = _those_taken(list(_usual_scalings(first, steps, source)), work.model.network, first)
    sign = 1 if metric.higher_is_better else -1
    for count in SAMPLES:
        if not rivals:
            return
        sample = split.subset(order[:count])
        scorer = FeedScorer(SplitFeed(sample), task, [metric], BATCH_SIZE)

        def scored(change: Callable[[Tensor], Tensor], scorer: FeedScorer = scorer) -> Score:
            return scorer(lambda x: model(change(x)), steps).scores[0]

        as_fed = scored(lambda x: x)
        tried = [(scored(rival.change), rival) for rival in rivals]
        ahead = [
            (score, rival) for score, rival in tried if sign * (score.value - as_fed.value) > 0
        ]
        rivals = [rival for _, rival in ahead]
    if not ahead:
        return
    best, rival = max(ahead, key=lambda pair: sign * pair[0].value)
    labels = sample.labels.get(metric.output)
    chance = None if labels is None else task.chance(metric, labels)
    floor = as_fed.value if chance is None or math.isnan(chance) else chance
    lead = min(sign * (best.value - as_fed.value), sign * (best.value - floor))
    if lead > CLEAR_ERRORS * paired_error(as_fed, best):
        raise InputError(
            f"The model scores {as_fed.value:.4g} on these inputs, but {best.value:.4g} once they "
            f"are scaled, so it was trained on other values than it would get. {rival.remedy}",
            code="inputs_misscaled",
            field=f"dataset.{rival.key}",
        )


def _of_all_classes(settings: Settings) -> Allowance:
    """A scaling that ruins a model may well make it always answer the budget's own class."""
    if settings.budget.class_name is None:
        return settings.budget
    metric = TASK_FACTS[settings.task_name].metrics[0]
    return settings.budget.model_copy(update={"metric": metric, "class_name": None})


def _those_taken(rivals: list[Scaling], network: Network, x: np.ndarray) -> list[Scaling]:
    """A model of rows may look up a column of ids. On a GPU, a wrong one would end the process."""
    if x.ndim != 2 or not rivals:
        return rivals
    on_cpu, taken = moved(detached_copy(network), torch.device("cpu")), []
    for rival in rivals:
        with suppress(*MODEL_FAULTS), torch.no_grad():
            on_cpu(rival.change(torch.from_numpy(x)))
            taken.append(rival)
    return taken


def _usual_scalings(
    x: np.ndarray, steps: Preprocessing, source: DatasetSource
) -> Iterator[Scaling]:
    """None where the job or the model states the scale."""
    if x.dtype.kind != "f" or x.ndim not in (2, 4):
        return
    axes = (0, 2, 3) if x.ndim == 4 else 0
    mean, std = x.mean(axes), np.where(x.std(axes) > 0, x.std(axes), 1)
    if steps.table is not None:
        if source.standardize is None:
            yield _other_standardization(steps, mean, std)
        return
    stated = (steps.image or ImageSteps()).model_dump(include={"mean", "std"}, exclude_none=True)
    if stated:
        return
    usual = [(mean.tolist(), std.tolist()), ([0.5], [0.5]), ([0.0], [1 / 255]), ([0.0], [255.0])]
    usual += [IMAGENET] * (x.ndim == 4 and x.shape[1] == 3)
    how = "Give the training's own in dataset.preprocessing."
    if source.builtin:
        how = "The built-in data is fed as it is, from 0 to 1: scale it inside the module."
    elif not steps.image:
        how = (
            "Arrays of floats are fed unchanged, and dataset.preprocessing is for uint8 images: "
            "save them as the model takes them."
        )
    for centre, spread in usual:
        values = f"mean: {_brief(centre)}, std: {_brief(spread)}"
        yield Scaling(
            _affine(centre, spread), "preprocessing", f"{how} The best that was tried: {values}."
        )
    if steps.image and x.shape[1] == 3 and steps.image.channel_order == "rgb":
        remedy = "Set dataset.preprocessing.channel_order to bgr."
        yield Scaling(lambda pixels: pixels.flip(1), "preprocessing", remedy)


def _other_standardization(steps: Preprocessing, mean: np.ndarray, std: np.ndarray) -> Scaling:
    columns = [column for column in steps.table or () for _ in range(column.width)]
    if any((column.mean, column.std) != (0, 1) for column in columns):
        undo = _affine([-at.mean / at.std for at in columns], [1 / at.std for at in columns])
        return Scaling(undo, "standardize", "Set dataset.standardize to false.")
    numeric = np.array([column.categories is None for column in columns])
    change = _affine(np.where(numeric, mean, 0).tolist(), np.where(numeric, std, 1).tolist())
    remedy = "Save the table as the model takes it, or set dataset.standardize to true."
    return Scaling(change, "standardize", remedy)


def _affine(mean: list[float], std: list[float]) -> Callable[[Tensor], Tensor]:
    def change(x: Tensor) -> Tensor:
        centre, spread = (
            torch.tensor(each, dtype=x.dtype).view(-1, *[1] * (x.ndim - 2)) for each in (mean, std)
        )
        return (x - centre) / spread

    return change


def _brief(values: list[float]) -> str:
    return f"[{', '.join(f'{value:.4g}' for value in values[:4])}{', ...' * (len(values) > 4)}]"
