"""What the compressors of bag-of-words models share."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from prunery.compressors.constants import MOST_TEXTS
from prunery.core.candidate import Candidate
from prunery.core.feed import Feed
from prunery.models.term_networks import TermPerceptron
from prunery.spec.errors import InputError
from prunery.spec.text import TermSteps


@dataclass(frozen=True)
class Texts:
    """Calibration texts under one vocabulary."""

    features: sparse.csr_array
    labels: np.ndarray | None

    @classmethod
    def of(cls, feed: Feed, candidate: Candidate) -> "Texts":
        terms, parts, labels = len(parts_of(candidate)[1].vocabulary), [], list[np.ndarray]()
        for batch in feed.sample(candidate.preprocessing, MOST_TEXTS, 512):
            ids, weights = (tensor.numpy() for tensor in batch.inputs)
            rows, places = weights.nonzero()
            entries = weights[rows, places], (rows, ids[rows, places])
            parts.append(sparse.csr_array(entries, shape=(len(batch), terms)))
            labels += [each.numpy() for each in batch.targets.values()][:1]
        return cls(sparse.vstack(parts, format="csr"), np.concatenate(labels) if labels else None)


def require_classes(candidate: Candidate) -> None:
    if candidate.preprocessing.outputs[0].kind != "logits":
        raise InputError(
            "This way of compressing needs one class for each text. Use the algorithm's "
            "default options, or svd.",
            field="compression",
        )


def parts_of(candidate: Candidate) -> tuple[TermPerceptron, TermSteps]:
    body, steps = candidate.network.body, candidate.preprocessing.text
    if not isinstance(body, TermPerceptron) or not isinstance(steps, TermSteps):
        raise InputError(
            "This algorithm needs texts, and a built-in model that reads them as a bag of words. "
            "For any other data or model, use filter_pruning.",
            code="algorithm_does_not_fit",
            field="compression.algorithm",
        )
    return body, steps


def kept_count(full: int, rate: float) -> int:
    return max(1, int(round(full * (1 - rate), 6)))
