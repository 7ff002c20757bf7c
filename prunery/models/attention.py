"""torch's `MultiheadAttention`, in a form that can lose heads."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class NarrowableAttention(nn.MultiheadAttention):
    """The same weights and answers. torch's own insists that the heads fill the hidden size."""

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        q, k, v = map(self._by_head, self._projected(query, key, value))
        mask = _additive(attn_mask, q)
        if mask is not None and mask.ndim == 3:
            mask = mask.unflatten(0, (q.shape[0], -1))
        if (padding := _additive(key_padding_mask, q)) is not None:
            padding = padding.reshape(-1, 1, 1, padding.shape[-1])
            mask = padding if mask is None else mask + padding
        dropout, weights = self.dropout if self.training else 0.0, None
        if need_weights:
            scores = q @ k.mT * self.head_dim**-0.5
            weights = F.dropout((scores if mask is None else scores + mask).softmax(-1), dropout)
            mixed = weights @ v
            weights = weights.mean(1, keepdim=True).squeeze(1) if average_attn_weights else weights
        else:
            mixed = F.scaled_dot_product_attention(q, k, v, mask, dropout)
        output = self.out_proj(mixed.transpose(1, 2).flatten(2))
        if query.ndim == 2:
            return output[0], None if weights is None else weights[0]
        return output if self.batch_first else output.transpose(0, 1), weights

    def _projected(self, *inputs: Tensor) -> Sequence[Tensor]:
        weight, bias = self.in_proj_weight, self.in_proj_bias
        if inputs[0] is inputs[1] is inputs[2]:
            return F.linear(inputs[0], weight, bias).chunk(3, -1)
        biases = [None] * 3 if bias is None else bias.chunk(3)
        return list(map(F.linear, inputs, weight.chunk(3), biases))

    def _by_head(self, x: Tensor) -> Tensor:
        x = x[None] if x.ndim == 2 else x if self.batch_first else x.transpose(0, 1)
        return x.unflatten(-1, (-1, self.head_dim)).transpose(1, 2)


def with_narrowable_attention(body: nn.Module) -> nn.Module:
    """In place. It also turns off torch's fused layers, which would bypass the new code."""
    for layer in body.modules():
        if type(layer) is nn.MultiheadAttention and _is_usual(layer):
            layer.__class__, layer._qkv_same_embed_dim = NarrowableAttention, False
        elif isinstance(layer, nn.TransformerEncoder):
            layer.use_nested_tensor = False
    return body


def _is_usual(layer: nn.MultiheadAttention) -> bool:
    return layer._qkv_same_embed_dim and layer.bias_k is None and not layer.add_zero_attn


def _additive(mask: Tensor | None, like: Tensor) -> Tensor | None:
    if mask is None or mask.is_floating_point():
        return None if mask is None else mask.to(like.dtype)
    return torch.zeros_like(mask, dtype=like.dtype).masked_fill(mask, -torch.inf)
