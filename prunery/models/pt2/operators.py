"""The allowed operators, and the ordinary torch function that runs each.

All are pure functions of tensors whose output shapes follow from their input shapes, so that
what a model allocates is known before it runs. NNCF and the channel tracer recognise torch's own
functions, and not the ATen operators behind them.
"""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from prunery.models.pt2 import views

_ACTIVATIONS = """
    relu relu6 leaky_relu prelu rrelu elu selu celu gelu silu mish glu sigmoid log_sigmoid tanh
    hardsigmoid hardswish hardtanh hardshrink softshrink softplus threshold softmax log_softmax"""
_LAYERS = """
    linear bilinear conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d
    embedding embedding_bag batch_norm instance_norm layer_norm group_norm rms_norm _weight_norm
    lstm gru rnn_tanh rnn_relu lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell
    scaled_dot_product_attention dropout feature_dropout alpha_dropout feature_alpha_dropout"""
_RESAMPLING = """
    max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices
    max_pool3d_with_indices max_unpool2d max_unpool3d avg_pool1d avg_pool2d avg_pool3d
    adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d
    adaptive_max_pool2d adaptive_max_pool3d upsample_nearest1d upsample_nearest2d
    upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d upsample_bicubic2d
    upsample_trilinear3d _upsample_bilinear2d_aa _upsample_bicubic2d_aa grid_sampler
    grid_sampler_2d affine_grid_generator pixel_shuffle pixel_unshuffle channel_shuffle im2col
    col2im pad constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d
    replication_pad1d replication_pad2d replication_pad3d"""
_ARITHMETIC = """
    add sub subtract rsub mul multiply div divide true_divide floor_divide remainder fmod pow neg
    negative positive abs absolute sign sgn reciprocal square sqrt rsqrt exp exp2 expm1 log log2
    log10 log1p logit logaddexp xlogy erf erfc erfinv sin cos tan asin acos atan atan2 sinh cosh
    asinh acosh atanh sinc hypot floor ceil round trunc frac clamp clip clamp_min clamp_max
    maximum minimum fmax fmin lerp addcmul addcdiv nan_to_num heaviside copysign deg2rad rad2deg
    special_expit special_erf eq ne lt le gt ge isnan isinf isfinite isclose isneginf isposinf
    logical_and logical_or logical_not logical_xor bitwise_and bitwise_or bitwise_not bitwise_xor
    __and__ __or__ __xor__ __iand__ __ior__ where masked_fill bucketize one_hot
    fft_fft fft_ifft fft_rfft fft_irfft fft_fft2 fft_ifft2 fft_rfft2 fft_irfft2 fft_fftn fft_ifftn
    fft_rfftn fft_irfftn stft real imag angle complex view_as_real view_as_complex
    conj conj_physical polar"""
_REDUCTIONS = """
    sum mean prod max min amax amin aminmax argmax argmin median std var std_mean var_mean nansum
    nanmean logsumexp all any count_nonzero cumsum cumprod cummax cummin logcumsumexp diff norm
    linalg_norm linalg_vector_norm topk kthvalue sort argsort cosine_similarity pairwise_distance
    cdist matmul mm bmm mv dot vdot inner outer addmm baddbmm einsum tensordot linalg_cross"""
_ARRANGEMENT = """
    reshape flatten unflatten squeeze unsqueeze permute transpose t swapaxes swapdims movedim
    moveaxis expand expand_as broadcast_tensors reshape_as repeat repeat_interleave tile
    cat concat concatenate stack hstack vstack dstack column_stack chunk split tensor_split unbind
    narrow select slice index index_select gather take_along_dim index_put index_add index_copy
    index_fill scatter scatter_add scatter_reduce slice_scatter select_scatter flip fliplr roll
    rot90 tril triu diag diagonal diag_embed unfold meshgrid contiguous clone detach to type_as
    alias numpy_T copy fill zero sym_size sym_numel"""
_CREATION = """
    zeros ones full zeros_like ones_like full_like new_zeros new_ones new_full arange linspace eye
    scalar_tensor hann_window hamming_window"""
ALLOWED = frozenset(
    " ".join(
        [_ACTIVATIONS, _LAYERS, _RESAMPLING, _ARITHMETIC, _REDUCTIONS, _ARRANGEMENT, _CREATION]
    ).split()
)

_PYTHON_OPERATORS = "add sub mul floordiv truediv mod pow neg pos eq ne lt le gt ge and_ or_"
SIZE_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{f"_operator.{name}": getattr(operator, name) for name in _PYTHON_OPERATORS.split()},
    **{
        f"torch.sym_{name}": getattr(torch, f"sym_{name}")
        for name in ("int", "float", "max", "min", "not", "ite", "sqrt")
    },
    "torch._sym_sqrt": torch.sym_sqrt,
    "math.trunc": math.trunc,
}


def _slice(x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Tensor:
    open_ended = isinstance(end, int) and end >= 2**63 - 1
    before = (slice(None),) * range(x.ndim)[dim]
    return x[(*before, slice(start, None if open_ended else end, step))]


def _subscript(indices: list[Tensor | None]) -> tuple[Tensor | slice, ...]:
    return tuple(slice(None) if index is None else index for index in indices)


def _index_put(
    x: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool = False
) -> Tensor:
    # Only the operator itself can both skip axes and accumulate.
    return torch.ops.aten.index_put_.default(x, indices, values, accumulate)


def _take_along_dim(x: Tensor, indices: Tensor, dim: int) -> Tensor:
    # torch's own cannot be exported with a dynamic batch.
    sizes = list(torch.broadcast_shapes(x.narrow(dim, 0, 1).shape, indices.shape))
    indices, sizes[dim] = indices.expand(sizes), -1
    return x.expand(sizes).gather(dim, indices)


def _interpolate(mode: str, antialias: bool = False) -> Callable[..., Tensor]:
    def upsample(x: Tensor, size: Any, *options: Any) -> Tensor:
        *corners, scale = options
        aligned = corners[0] if corners else None
        return F.interpolate(x, size, scale, mode, aligned, antialias=antialias)

    return upsample


_OWN: dict[str, Callable[..., Any]] = {
    "slice": _slice,
    "index": lambda x, indices: x[_subscript(indices)],
    "index_put": lambda x, *args, **options: _index_put(x.clone(), *args, **options),
    "index_put_": _index_put,
    "copy": lambda x, source: x.clone().copy_(source),
    "alias": lambda x: x,
    "numpy_T": lambda x: x.permute(*reversed(range(x.ndim))),
    "sym_size": lambda x, dim: x.size(dim),
    "sym_numel": lambda x: x.numel(),
    "grid_sampler_2d": torch.grid_sampler,
    "following_view": views.following_view,
    "masked_scores": views.masked_scores,
    "trailing_layer_norm": lambda x, axes, *args, **options: F.layer_norm(
        x, x.shape[-axes:], *args, **options
    ),
    "upsample_linear1d": _interpolate("linear"),
    "upsample_bilinear2d": _interpolate("bilinear"),
    "upsample_bicubic2d": _interpolate("bicubic"),
    "upsample_trilinear3d": _interpolate("trilinear"),
    "_upsample_bilinear2d_aa": _interpolate("bilinear", antialias=True),
    "_upsample_bicubic2d_aa": _interpolate("bicubic", antialias=True),
    **{f"upsample_nearest{n}d": _interpolate("nearest") for n in (1, 2, 3)},
    **{f"_upsample_nearest_exact{n}d": _interpolate("nearest-exact") for n in (1, 2, 3)},
    **{
        name: getattr(F, name)
        for n in (1, 2, 3)
        for name in (f"max_pool{n}d", f"adaptive_avg_pool{n}d")
    },
    "pad": F.pad,
    "stft": torch.stft,
    "take_along_dim": _take_along_dim,
}


def is_allowed(op: str) -> bool:
    """Also true for the in-place form of an allowed operator."""
    return op in ALLOWED or op.removesuffix("_") in ALLOWED


@cache
def function_for(op: str) -> Callable[..., Any]:
    """It takes an operator's required arguments in order, and the optional ones by name."""
    if own := _OWN.get(op) or SIZE_ARITHMETIC.get(op):
        return own
    c: Any = torch._C
    homes = (c._VariableFunctions, c._nn, c._linalg, c._special, c._fft, Tensor)
    return next(getattr(home, op) for home in homes if hasattr(home, op))
