from types import SimpleNamespace

import pytest
import torch

from prunery.compressors.channels import ranking


def test_updates_by_the_block_change_neither_order_nor_harm(monkeypatch):
    rows = torch.randn(400, 60) @ torch.randn(60, 60)
    precision = torch.linalg.inv(rows.T.corrcoef() + 0.05 * torch.eye(60))
    saliency = SimpleNamespace(precision=precision.clone(), stakes=torch.rand(60))
    at_once = ranking.Ranking([saliency])
    order, harm = at_once.first(50), at_once.harm(50)

    monkeypatch.setattr(ranking, "BLOCK", 8)
    in_blocks = ranking.Ranking([saliency])

    assert in_blocks.first(50) == order
    assert in_blocks.harm(50) == pytest.approx(harm, rel=1e-3)
    assert torch.equal(saliency.precision, precision)
