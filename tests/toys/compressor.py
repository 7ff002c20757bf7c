"""Factors the layer fc2 into two narrow ones."""

from dataclasses import replace

import torch
from torch import nn

from prunery.compressors.base import Compressor, CutSummary
from prunery.spec.cuts import Cut
from prunery.spec.seams import COMPRESSORS


class LowRank(Compressor):
    def cut(self, parent, rate):
        layer = self.context.baseline.network.body.fc2
        left, values, right = torch.linalg.svd(layer.weight.detach())
        rank = int(len(values) * (1 - rate) / 2)
        child = self.replay(
            parent.copy(), Cut(algorithm="low_rank", rate=rate, details={"rank": rank})
        )
        first, second = child.network.body.fc2
        first.weight.data = right[:rank].contiguous()
        second.weight.data = (left * values)[:, :rank].contiguous()
        second.bias.data = layer.bias.data.clone()
        return child

    @classmethod
    def replay(cls, candidate, cut):
        rank = cut.details["rank"]
        candidate.network.body.fc2 = nn.Sequential(nn.Linear(48, rank, False), nn.Linear(rank, 48))
        return replace(candidate, cuts=(*candidate.cuts, cut))

    def describe(self, candidate):
        return CutSummary(removed=1 - candidate.parameters / self.context.baseline.parameters)


COMPRESSORS["low_rank"] = LowRank
