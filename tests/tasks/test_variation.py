import torch

from prunery.spec.preprocessing import InputSpec, OutputSpec, Preprocessing
from prunery.tasks.variation import variation_for


def test_swapped_tokens_spare_a_texts_ends_and_never_bring_in_padding():
    specs = [
        InputSpec(name=name, dtype="int64", shape=[None, None])
        for name in ("input_ids", "attention_mask")
    ]
    vary = variation_for(Preprocessing(inputs=specs, outputs=[OutputSpec(name="y", kind="values")]))
    lengths = torch.randint(3, 13, (200, 1))
    mask = (torch.arange(12) < lengths).long()
    ids = mask * torch.arange(10, 210)[:, None]
    ids[:, 0] = 1
    ids.scatter_(1, lengths - 1, 2)

    varied, same_mask = vary((ids, mask))

    assert torch.equal(same_mask, mask)
    assert torch.equal(varied < 10, ids < 10)
    assert torch.equal(varied[ids < 10], ids[ids < 10])
    assert 0.1 < (varied != ids)[ids >= 10].float().mean() < 0.3
