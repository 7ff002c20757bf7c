"""Each algorithm's compressor, imported only when a job asks for it."""

from collections.abc import Iterable
from importlib import import_module

from prunery.spec.cuts import Cut
from prunery.trainer.candidate import Candidate
from prunery.trainer.compressors.base import Compressor

COMPRESSORS = {
    "filter_pruning": "filter_pruning.FilterPruning",
    "magnitude_sparsity": "sparsity.MagnitudeSparsity",
    "rb_sparsity": "sparsity.RbSparsity",
    "term_selection": "term_selection.TermSelection",
    "svd": "codes.Svd",
    "autoencoder": "codes.Autoencoder",
    "quantization": "uncut.Uncut",
    "none": "uncut.Uncut",
}


def compressor_for(algorithm: str) -> type[Compressor]:
    module, name = COMPRESSORS[algorithm].split(".")
    return getattr(import_module(f"{__package__}.{module}"), name)


def replay(candidate: Candidate, cuts: Iterable[Cut]) -> Candidate:
    """Give `candidate` the structure that `cuts` made. Its network may change in place."""
    for cut in cuts:
        candidate = compressor_for(cut.algorithm).replay(candidate, cut)
    return candidate


def finished(candidate: Candidate) -> Candidate:
    """The candidate without anything that only its compressor's training needs."""
    if not candidate.cuts:
        return candidate
    return compressor_for(candidate.cuts[-1].algorithm).finished(candidate)
