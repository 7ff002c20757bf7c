import numpy as np
import torch

from prunery.core.feed import SplitFeed
from prunery.data.dataset import Split
from prunery.spec.preprocessing import Preprocessing
from tests.runtimes.candidates import Arrays


def test_a_mixed_feed_starts_with_every_class_and_always_alike():
    labels = np.arange(1000) // 100
    feed = SplitFeed(Split(Arrays([labels]), np.arange(1000), {"y": labels}), mixed=True)
    one, other = (
        torch.cat([batch.targets["y"] for batch in feed.in_order(Preprocessing(inputs=[]), 64)])
        for _ in range(2)
    )
    assert torch.equal(one, other)
    assert (len(one[:128].unique()), sorted(one.tolist())) == (10, labels.tolist())
