"""What sets the linear classifiers apart. Each has a score for every class against the rest."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F


def shifted_logistic(shift: float, margins: Tensor) -> Tensor:
    """ln(1 + exp(shift - margin)): a shift keeps pushing margins that are already positive."""
    return F.softplus(shift - margins)


def squared_hinge(margins: Tensor) -> Tensor:
    return F.relu(1 - margins).square()


def narrow_indices(features: Any) -> Any:
    """scikit-learn's SVM and trees take sparse rows only with 32-bit indices."""
    if hasattr(features, "indices"):
        parts = features.indices.astype(np.int32), features.indptr.astype(np.int32)
        features.indices, features.indptr = parts
    return features


@torch.no_grad()
def fit_svm(body: nn.Module, features: Any, labels: np.ndarray, balanced: bool) -> None:
    """Give a network of one layer the weights of scikit-learn's linear SVM."""
    from sklearn.svm import LinearSVC

    svm = LinearSVC(class_weight="balanced" if balanced else None, random_state=0)
    svm.fit(narrow_indices(features), labels)
    found = torch.from_numpy(np.column_stack([svm.coef_, svm.intercept_])).float()
    if len(svm.classes_) == 2:
        found = torch.cat([-found, found])
    bias, weight = sorted(body.parameters(), key=lambda tensor: tensor.ndim)
    by_class = weight.T if hasattr(body, "terms") else weight
    # A class that training never saw must never win.
    by_class.zero_()[svm.classes_], bias.fill_(-1e4)[svm.classes_] = found[:, :-1], found[:, -1]
