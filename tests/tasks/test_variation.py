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


def steps_for(**shapes):
    specs = [InputSpec(name=name, dtype="float32", shape=shape) for name, shape in shapes.items()]
    return Preprocessing(inputs=specs)


def test_features_beside_a_mask_are_not_taken_for_tokens():
    assert variation_for(steps_for(features=[None, 9, 4], attention_mask=[None, 9])) is None


def test_noise_keeps_a_column_of_ids_within_its_range():
    rows = (torch.arange(200.0) % 10)[:, None]
    (varied,) = variation_for(steps_for(x=[None, 1]))((rows,))
    assert not torch.equal(varied, rows)
    assert 0 <= varied.min() < varied.max() <= 9
