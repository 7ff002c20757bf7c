"""The validation samples whose masks, boxes, entities or answers changed most."""

import numpy as np
import torch

from prunery.core.feed import SplitFeed
from prunery.core.workload import Workload
from prunery.data.dataset import Split
from prunery.data.predicting import samples_at_once
from prunery.data.samples import storable
from prunery.inference.answers import Answer
from prunery.inference.decoding import decode
from prunery.reporting.pictures import as_picture, drawn, marked
from prunery.runtimes.base import ExportedModel
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.report import Difference
from prunery.spec.seams import TASK_FACTS
from prunery.tasks.base import task_for

LOOKED_AT, SHOWN = 200, 4


def differences(
    work: Workload, baseline: ExportedModel, delivered: ExportedModel
) -> list[Difference]:
    feed, task = work.held_out.validation, work.preprocessing.task
    if not isinstance(feed, SplitFeed) or not TASK_FACTS[task].points_at_places:
        return []
    split = feed.split.subset(np.arange(0, len(feed), len(feed) // LOOKED_AT + 1))
    old, new = (_answers(split, model) for model in (baseline, delivered))
    distances = np.array(list(map(task_for(task, work.preprocessing).distance, old, new)))
    worst = [at for at in np.argsort(-distances, kind="stable")[:SHOWN] if distances[at] > 0]
    return [_shown(split, int(at), (old[at], new[at]), work.preprocessing) for at in worst]


def _answers(split: Split, model: ExportedModel) -> list[Answer]:
    run, steps, answers = model.load(), model.preprocessing, list[Answer]()
    split = split.under(steps)
    # Pixels from no file are shown as the model sees them.
    is_framed = not TASK_FACTS[steps.task].sees_whole_images or split.features.originals(
        split.rows[:1]
    )
    for some in np.array_split(np.arange(len(split)), len(split) // samples_at_once(steps) + 1):
        if len(some):
            outputs = [y.numpy() for y in run(*map(torch.from_numpy, split.inputs(some)))]
            frames = split.features.frames(split.rows[some]) if is_framed else None
            answers += (each[0] for each in decode(steps, outputs, frames))
    return answers


def _shown(
    split: Split, at: int, answers: tuple[Answer, Answer], steps: Preprocessing
) -> Difference:
    row, features = split.rows[at : at + 1], split.features
    name = features.name(int(row[0])) or f"Sample {row[0]}"
    if not TASK_FACTS[steps.task].sees_whole_images:
        (frame,) = features.frames(row) or [None]
        question, text = task_for(steps.task, steps).text_of(frame)
        nearby = question is not None
        first, second = (marked(text, each.spans or (), nearby) for each in answers)
        return Difference(sample=question or name, texts=(first, second))
    (image,) = features.originals(row) or [as_picture(features.take(row)[0][0])]
    old, new = (drawn(image, each, steps.outputs[0].classes or []) for each in answers)
    return Difference(sample=storable(name), pictures=(old, new))
