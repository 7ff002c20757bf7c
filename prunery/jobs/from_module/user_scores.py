"""Scoring by the user's own function."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from prunery.core.accelerator import Relocating
from prunery.core.evaluation import Evaluation, Predictor, Scorer
from prunery.jobs.from_module.loaders import in_half
from prunery.models.example_call import ExampleCall
from prunery.models.network import Network, tensors_in
from prunery.search.score import Score
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Preprocessing

ScoreFunction = Callable[[nn.Module], Any]


class ExportedModule(nn.Module):
    """An exported model, with the original module's signature, outputs and plain attributes."""

    def __init__(self, model: Predictor, original: ExampleCall, outputs: Any) -> None:
        super().__init__()
        plain = {k: v for k, v in vars(original.body).items() if not k.startswith("_")}
        vars(self).update(plain, training=False)
        self._model, self._outputs = model, outputs
        self._signature: inspect.Signature = original.arguments.signature
        # Scoring code often asks `next(model.parameters()).device`.
        device = next(original.parameters()).device
        self._anchor = nn.Parameter(torch.empty(0, device=device), requires_grad=False)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        inputs = tensors_in(self._signature.bind(*args, **kwargs).arguments)
        answers = iter(self._model(*inputs))
        return pytree.tree_map_only(
            Tensor, lambda _: next(answers).to(inputs[0].device), self._outputs
        )


@dataclass(frozen=True)
class FunctionScorer:
    function: ScoreFunction
    name: str
    original: ExampleCall
    outputs: Any
    """The original's answer to the example, for its structure."""

    def __call__(self, model: Predictor, preprocessing: Preprocessing) -> Evaluation:
        return self.of(model)

    def of(self, model: Predictor) -> Evaluation:
        model = model.network if isinstance(model, Relocating) else model
        if isinstance(model, Network):
            module = model.body
        else:
            module = ExportedModule(model, self.original, self.outputs)
        with torch.no_grad():
            answer = self.function(module)
        return Evaluation((self._score(answer),))

    def _score(self, answer: Any) -> Score:
        plain = pytree.tree_map_only(Tensor, lambda tensor: tensor.tolist(), answer)
        try:
            values = np.asarray(plain, dtype=np.float64).squeeze()
        except (TypeError, ValueError):
            values = np.empty(0)
        if answer is None or values.ndim > 1 or values.size == 0:
            raise InputError(
                f"{self.name} must return one number, or one for each sample, but it returned "
                f"{str(answer)[:80]}.",
                field=self.name,
            )
        return Score.of(values) if values.ndim else Score(float(values))


@dataclass(frozen=True)
class HalfScorer:
    """A seeded half of the samples that another scorer scores, for a split we cannot divide."""

    whole: Scorer
    second: bool
    seed: int

    def __call__(self, model: Predictor, preprocessing: Preprocessing) -> Evaluation:
        return Evaluation(tuple(map(self._half, self.whole(model, preprocessing).scores)))

    def _half(self, score: Score) -> Score:
        if score.samples is None:
            return score
        rng = np.random.default_rng(self.seed)
        return score.on(np.flatnonzero(in_half(rng, len(score.samples), self.second)))
