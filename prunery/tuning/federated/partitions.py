"""Dealing a training split to simulated clients."""

import numpy as np

from prunery.data.dataset import Split
from prunery.spec.errors import InputError
from prunery.spec.federated import Federation

DEFAULT_CLIENTS = 100
DEFAULT_ALPHA = 0.5


def partition(train: Split, federation: Federation, seed: int) -> list[np.ndarray]:
    """Each client's indices into `train`. Every sample has one client, and no client is empty."""
    if federation.partition == "natural":
        return _natural(train, federation.clients)
    clients = federation.clients or DEFAULT_CLIENTS
    most = len(train) // 2 if federation.partition == "shards" else len(train)
    if clients > most:
        raise InputError(
            f"{clients} clients cannot share {len(train)} training samples as "
            f"{federation.partition}. Use at most {most}.",
            code="too_many_clients",
            field="training.federated.clients",
        )
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(train))
    if federation.partition == "iid":
        return np.array_split(order, clients)
    labels = _labels(train, federation)[order]
    if federation.partition == "shards":
        shards = np.array_split(order[np.argsort(labels, kind="stable")], 2 * clients)
        hands = rng.permutation(2 * clients).reshape(clients, 2)
        return [np.concatenate([shards[first], shards[second]]) for first, second in hands]
    owners = _dirichlet_owners(labels, clients, federation.alpha or DEFAULT_ALPHA, rng)
    return [order[held] for held in _grouped(owners)]


def _natural(train: Split, expected: int | None) -> list[np.ndarray]:
    if train.clients is None:
        raise InputError(
            "The natural partition needs data that names each sample's client. "
            "Set dataset.client, or choose iid, shards or dirichlet.",
            code="no_clients_in_data",
            field="training.federated.partition",
        )
    parts = _grouped(train.clients)
    if expected not in (None, len(parts)):
        raise InputError(
            f"The training split names {len(parts)} clients, not {expected}. "
            "Leave clients out with the natural partition.",
            code="client_count_mismatch",
            field="training.federated.clients",
        )
    return parts


def _labels(train: Split, federation: Federation) -> np.ndarray:
    """The first labelled output. Shards can sort by any one number; Dirichlet needs classes."""
    labels = next(iter(train.labels.values()), np.empty(0))
    by_class = federation.partition == "dirichlet"
    if labels.size != len(train) or (by_class and labels.dtype.kind == "f"):
        raise InputError(
            f"The {federation.partition} partition needs one {'class' if by_class else 'label'} "
            "for each sample, which this data does not have. Choose iid or natural.",
            code="partition_needs_labels",
            field="training.federated.partition",
        )
    return labels.ravel()


def _dirichlet_owners(
    labels: np.ndarray, clients: int, alpha: float, rng: np.random.Generator
) -> np.ndarray:
    """Each class is shared out in proportions drawn from a symmetric Dirichlet distribution."""
    owners = np.empty(len(labels), np.int64)
    for members in _grouped(labels):
        owners[members] = rng.choice(clients, len(members), p=rng.dirichlet([alpha] * clients))
    # A client that drew nothing takes one sample from a client that has several.
    held, firsts = np.unique(owners, return_index=True)
    empty = np.setdiff1d(np.arange(clients), held)
    owners[np.delete(np.arange(len(owners)), firsts)[: len(empty)]] = empty
    return owners


def _grouped(keys: np.ndarray) -> list[np.ndarray]:
    """The positions of each distinct key, in the keys' sorted order."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.unique(keys[order], return_index=True)[1][1:])
