"""`svd` and `autoencoder`: texts pass through a short code, which the search narrows."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from prunery.compressors.base import Compressor, CutContext, CutSummary
from prunery.compressors.constants import CODE_RIDGE, DEFAULT_CODE_WIDTH
from prunery.compressors.terms.autoencoder import train_encoder
from prunery.compressors.terms.bag_of_words import Texts, kept_count, parts_of, require_classes
from prunery.core.candidate import Candidate
from prunery.models.term_networks import TermLayer
from prunery.spec.cuts import Cut
from prunery.spec.report import LayerWidth, Notice


class Coding(Compressor):
    """The first layer becomes an encoder, and a decoder from the code to what that layer gave."""

    squashes = False
    """Whether the code's units are sigmoids."""

    def __init__(self, context: CutContext) -> None:
        super().__init__(context)
        self._options = context.settings.compression
        self._texts = Texts.of(context.calibration, context.baseline)
        if self.learns_from_labels:
            require_classes(context.baseline)
        asked = self._options.code_width or DEFAULT_CODE_WIDTH
        self._full = max(1, min(asked, min(self._texts.features.shape) - 1))

    @property
    def learns_from_labels(self) -> bool:
        """If not, fine-tuning leaves the encoder as it is."""
        return False

    def fit_encoder(self) -> TermLayer:
        raise NotImplementedError

    def most_useful(self, code: Tensor, decoder: Tensor, count: int) -> Tensor:
        """The units to keep, given their values and the weights that read them."""
        raise NotImplementedError

    def cut(self, parent: Candidate, rate: float) -> Candidate:
        child = parent.copy()
        body = parts_of(child)[0].cpu()
        with torch.no_grad():
            wanted = body.decoder(self._through(body.terms))
            encoder = body.terms if parent.cuts else self._encoder
            code = self._through(encoder).sigmoid() if self.squashes else self._through(encoder)
            count = min(kept_count(self._full, rate), code.shape[1])
            kept = self.most_useful(code, _least_squares(code, wanted)[0], count)
            details = {"width": count, "trainable": self.learns_from_labels}
            child = self.replay(
                child, Cut(algorithm=self._options.algorithm, rate=rate, details=details)
            )
            reader = _least_squares(code[:, kept], wanted)
            fitted = encoder.table.weight[:, kept], encoder.bias[kept], *reader
            layers = body.terms.table.weight, body.terms.bias, *body.decoder.parameters()
            for weights, values in zip(layers, fitted, strict=True):
                weights.copy_(values)
        return child

    @classmethod
    def replay(cls, candidate: Candidate, cut: Cut) -> Candidate:
        (body, steps), width = parts_of(candidate), cut.details["width"]
        outputs = len([body.terms.bias, *body.decoder.parameters()][-1])
        body.terms = TermLayer(torch.zeros(len(steps.vocabulary), width), torch.zeros(width))
        body.terms.requires_grad_(cut.details["trainable"])
        reader = nn.utils.skip_init(nn.Linear, width, outputs)
        body.decoder = nn.Sequential(nn.Sigmoid() if cls.squashes else nn.Identity(), reader)
        return Candidate(candidate.network.eval(), candidate.preprocessing, (*candidate.cuts, cut))

    def describe(self, candidate: Candidate) -> CutSummary:
        width = candidate.cuts[-1].details["width"] if candidate.cuts else self._full
        replaced = len(parts_of(self.context.baseline)[0].terms.bias)
        no_smaller = Notice(
            code="encoder_not_smaller",
            message=f"A code of {width} needs {width} weights for each term, where the baseline "
            f"has {replaced}, so it has no fewer weights. term_selection suits this model better.",
        )
        return CutSummary(
            removed=1 - width / self._full,
            widths=[LayerWidth(layer="terms", before=self._full, after=width, unit="code units")],
            warnings=[no_smaller] if width >= replaced else [],
        )

    @cached_property
    def _encoder(self) -> TermLayer:
        with torch.random.fork_rng([]), torch.enable_grad():
            torch.manual_seed(self.context.settings.training.seed)
            return self.fit_encoder()

    def _through(self, layer: TermLayer) -> Tensor:
        products = self._texts.features @ layer.table.weight.numpy(force=True)
        return torch.from_numpy(products) + layer.bias


class Svd(Coding):
    def fit_encoder(self) -> TermLayer:
        from sklearn.utils.extmath import randomized_svd

        seed = self.context.settings.training.seed
        directions = randomized_svd(self._texts.features, self._full, random_state=seed)[2]
        weight = torch.from_numpy(np.ascontiguousarray(directions.T, np.float32))
        return TermLayer(weight, torch.zeros(self._full))

    def most_useful(self, code: Tensor, decoder: Tensor, count: int) -> Tensor:
        return torch.arange(count)


class Autoencoder(Coding):
    squashes = True

    @property
    def learns_from_labels(self) -> bool:
        return bool(self._options.supervised)

    def fit_encoder(self) -> TermLayer:
        classes = self._texts.labels if self.learns_from_labels else None
        return train_encoder(self._texts.features, classes, self._full)

    def most_useful(self, code: Tensor, decoder: Tensor, count: int) -> Tensor:
        return (code.std(dim=0) * decoder.norm(dim=0)).topk(count).indices.sort().values


def _least_squares(code: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """The weight and bias of the linear layer that comes closest to `wanted`."""
    centred = (code - code.mean(dim=0)).double()
    gram = centred.T @ centred
    gram += (CODE_RIDGE * gram.diagonal().mean() + 1e-12) * torch.eye(len(gram))
    weight = torch.linalg.solve(gram, centred.T @ wanted.double()).T.float()
    return weight, wanted.mean(dim=0) - weight @ code.mean(dim=0)
