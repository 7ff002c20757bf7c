"""An embedder's data: texts or images alone, pairs with a similarity, or queries with passages."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from prunery.data.base import Reader
from prunery.data.samples import Parts, RawLabels, Request, Samples, fault
from prunery.data.text.texts import Texts
from prunery.spec.preprocessing import Expectations
from prunery.spec.seams import TASK_FACTS
from prunery.spec.spelling import folded

PAIR_METRICS = TASK_FACTS["embedding"].metrics_of_pairs
RELEVANCE_NAMES = {"label", "labels", "score", "relevance"}


class PairReader(Reader):
    """Each text of a pair is a sample. Its labels are the pair's value and number, its own side,
    and a number that equal texts share."""

    def read(self, path: Path, request: Request, like: Samples | None = None) -> Parts:
        source, fitted = request.source, request.expects.fitted
        if len(source.texts) < 2:
            if request.labelled:
                raise fault(
                    f"For an embedder, {' and '.join(PAIR_METRICS)} need pairs. Name their two "
                    "columns in dataset.text. With no pairs, use cosine or neighbour_recall.",
                    "text",
                )
            return super().read(path, request, like)
        as_pairs = replace(request, kinds={request.main_output: "values"}, labelled=False)
        if fitted:
            as_pairs = replace(
                as_pairs, expects=Expectations(fitted=fitted.model_copy(update={"layout": None}))
            )
        if source.label is None and "ndcg" in request.purpose.metrics:
            source = source.model_copy(update={"label": self._relevance(path, as_pairs, like)})
        has_values = source.label is not None or "spearman" in request.purpose.metrics
        parts = super().read(path, replace(as_pairs, source=source, labelled=has_values), like)
        return {name: _side_by_side(pairs, path.name, request) for name, pairs in parts.items()}

    def _relevance(self, path: Path, request: Request, like: Samples | None) -> str | None:
        """The column that is plainly named for it. With none, every pair is relevant."""
        pairs = like or next(iter(super().read(path, replace(request, warnings=[])).values()))
        roles = pairs.roles
        columns = [*roles.unclaimed, *chain(*roles.labels.values())] if roles else []
        return next((at for at in columns if folded(at) in RELEVANCE_NAMES), None)


def _side_by_side(pairs: Samples, origin: str, request: Request) -> Samples:
    if pairs.roles is None or not isinstance(pairs.raw, Texts):
        raise fault(f"dataset.text names two columns, but {origin} is not a table.", "text")
    texts, count = [text for pair in pairs.raw.texts for text in pair], len(pairs.raw)
    target = pairs.targets.get(request.main_output)
    values = np.ones(count) if target is None else target.values.ravel()
    if len(values) > count:
        raise fault("A pair has one value. Name one column in dataset.label.", "label")
    if np.isnan(values).any():
        raise fault(f"{origin} has a pair with no value. Fill it in.", "label")
    labels = np.column_stack(
        [
            values.repeat(2),
            np.arange(count).repeat(2),
            np.tile([0, 1], count),
            pd.factorize(np.array(texts, object))[0],
        ]
    )
    groups = pairs.raw.fingerprints(quick=False) if pairs.groups is None else pairs.groups
    return Samples(
        Texts(texts, origin, pairs.raw.options),
        {request.main_output: RawLabels(origin, labels)} if request.labelled else {},
        groups=groups.repeat(2),
        clients=None if pairs.clients is None else pairs.clients.repeat(2),
        times=None if pairs.times is None else pairs.times.repeat(2),
        roles=pairs.roles,
    )
