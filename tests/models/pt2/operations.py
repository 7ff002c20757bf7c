"""torch.nn's layers and the usual tensor methods, in families that share an input shape."""

import torch
from torch import nn
from torch.nn import functional as F


class Family(nn.Module):
    """Applies each of its cases to one input, and returns their results by name."""

    def __init__(self, cases):
        super().__init__()
        self.cases = cases
        self.layers = nn.ModuleList(c for c in cases.values() if isinstance(c, nn.Module))

    def forward(self, x):
        return {name: case(x.clone()) for name, case in self.cases.items()}


class Using(nn.Module):
    def __init__(self, run, **parts):
        super().__init__()
        self.run = run
        for name, part in parts.items():
            if type(part) is torch.Tensor:
                self.register_buffer(name, part)
            else:
                setattr(self, name, part)

    def forward(self, x):
        return self.run(self, x)


def named(*layers):
    return {f"{type(layer).__name__}_{at}": layer for at, layer in enumerate(layers)}


def weights(*shape):
    return nn.Parameter(torch.randn(shape))


def activations():
    plain = """ReLU ReLU6 LeakyReLU RReLU ELU SELU CELU SiLU Mish Hardsigmoid Hardswish Hardtanh"""
    others = """PReLU GELU GLU Sigmoid LogSigmoid Tanh Tanhshrink Hardshrink Softshrink Softplus
        Softsign Identity Dropout AlphaDropout"""
    return (8,), named(
        *(getattr(nn, name)() for name in (plain + " " + others).split()),
        *(getattr(nn, name)(inplace=True) for name in plain.split()),
        *(nn.GELU("tanh"), nn.PReLU(8), nn.Threshold(0.1, 2), nn.Threshold(0.1, 2, True)),
        *(nn.Softmax(1), nn.Softmin(1), nn.LogSoftmax(1), nn.Softplus(2, 1), nn.Hardtanh(-2, 0)),
        nn.Dropout(inplace=True),
    )


def _spatial(n):
    def kind(name):
        return getattr(nn, f"{name}{n}d")

    def unpooled(x):
        return kind("MaxUnpool")(2)(*kind("MaxPool")(2, return_indices=True)(x))

    smooth = {1: "linear", 2: "bilinear", 3: "trilinear"}[n]
    modes = ("reflect", "replicate", "circular")
    layers = named(
        *(kind("Conv")(4, 6, 3, padding=1, padding_mode=mode) for mode in modes),
        kind("Conv")(4, 6, 3, stride=2, groups=2, bias=False),
        kind("Conv")(4, 6, 3, padding="same", dilation=2),
        kind("ConvTranspose")(4, 6, 3, 2, 1, output_padding=1, groups=2),
        *(kind("BatchNorm")(4), kind("BatchNorm")(4, affine=False), kind("InstanceNorm")(4)),
        kind("InstanceNorm")(4, affine=True, track_running_stats=True),
        *(nn.GroupNorm(2, 4), nn.GroupNorm(2, 4, affine=False), nn.LocalResponseNorm(2)),
        *(nn.LayerNorm([6] * n), nn.LayerNorm(6, elementwise_affine=False), nn.RMSNorm(6)),
        *(kind("MaxPool")(3, 2, 1, ceil_mode=True), kind("MaxPool")(2), kind("LPPool")(2, 2)),
        *(kind("AvgPool")(3, 2, 1, count_include_pad=False), kind("AvgPool")(2)),
        *(kind("AdaptiveAvgPool")(1), kind("AdaptiveAvgPool")(4), kind("AdaptiveMaxPool")(2)),
        *(kind(f"{name}Pad")(1) for name in ("Zero", "Reflection", "Replication", "Circular")),
        *(kind("ConstantPad")(1, 0.5), kind("Dropout")(), nn.FeatureAlphaDropout()),
        *(nn.Upsample(scale_factor=2), nn.Upsample(9, mode="nearest-exact")),
        *(nn.Upsample(scale_factor=1.5, mode=smooth), nn.Upsample(4, None, smooth, True)),
        *(nn.Upsample(3, mode="area"), nn.Flatten(), nn.Unflatten(1, (2, 2)), nn.Linear(6, 3)),
    )
    return (4, *[6] * n), layers | {"unpooled": unpooled}


def images():
    def warped(x):
        grid = F.affine_grid(x[:, 0, :2, :3], x.shape, align_corners=False)
        return F.grid_sample(x, grid, align_corners=False)

    def blurred(m, x):
        return F.conv2d(x, m.kernel, stride=2, groups=4)

    return (4, 6, 6), named(
        *(nn.PixelShuffle(2), nn.PixelUnshuffle(2), nn.ChannelShuffle(2), nn.Softmax2d()),
        nn.Sequential(nn.Unfold(2, stride=2), nn.Fold(6, 2, stride=2)),
        *(nn.UpsamplingBilinear2d(8), nn.Upsample(8, mode="bicubic"), nn.SyncBatchNorm(4)),
        nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 4, 1)),
        nn.utils.parametrizations.spectral_norm(nn.Conv2d(4, 4, 1)),
        Using(blurred, kernel=torch.rand(4, 1, 3, 3)),
        Using(lambda m, x: x * m.scale.view(1, -1, 1, 1), scale=weights(4)),
        Using(lambda m, x: m.c(x) + F.conv2d(x, m.c.weight, dilation=2), c=nn.Conv2d(4, 4, 1)),
    ) | {
        "warped": warped,
        "antialiased": lambda x: F.interpolate(x, 3, mode="bilinear", antialias=True),
        "like_another": lambda x: F.interpolate(x[..., ::2, ::2], x.shape[2:]),
        "global_pool": lambda x: F.avg_pool2d(x, x.size()[2:]).view(x.size(0), -1),
        "hard_coded_view": lambda x: x.view(-1, 144),
        "squeezed": lambda x: x.mean((2, 3), keepdim=True).squeeze(-1).squeeze(2),
        "gated": lambda x: x * x.mean((2, 3)).view(x.size(0), 4, 1, 1).expand_as(x),
        "channels_last": lambda x: x.contiguous(memory_format=torch.channels_last),
        "folded_batch": lambda x: x.view(-1, 6, 6).softmax(1).view(x.size(0), 4, 36),
        "windows": lambda x: _windows(x).softmax(1).view(-1, 2, 2, 3, 3, 4),
        "normalised": lambda x: (x - torch.tensor([0.1, 0.2, 0.3, 0.4])[:, None, None]) / 2,
        "spectrum": lambda x: torch.fft.irfft2(torch.fft.rfft2(x) * 2) + torch.fft.fft(x).real,
        "spectrogram": lambda x: _spectrogram(x.flatten(1)),
        "rotated": lambda x: x.rot90(1, (2, 3)).flip(1).roll((1, 2), (2, 3)),
        "patches": lambda x: x.unfold(2, 2, 2).unfold(3, 3, 3),
    }


def _spectrogram(sound):
    return torch.stft(sound, 16, 8, window=torch.hann_window(16), return_complex=True).abs()


def _windows(x):
    tiles = x.permute(0, 2, 3, 1).reshape(x.size(0), 2, 3, 2, 3, 4)
    return tiles.transpose(2, 3).reshape(-1, 9, 4)


def sequences():
    def last(m, x):
        return m.rnn(x)[0][:, -1]

    def from_learned_state(m, x):
        return m.rnn(x, m.state.repeat(1, x.size(0), 1))[1][-1]

    def unrolled(m, x):
        state = (x.new_zeros(x.size(0), 4), x.new_zeros(x.size(0), 4))
        for step in x[:, :2].unbind(1):
            state = m.lstm(step, state)
        return m.rnn(x[:, 0], m.gru(x[:, 1], state[0]))

    def embedded(m, x):
        tokens = (x[..., 0] > 0).long() + 1
        return m.word(tokens) + m.place(torch.arange(x.size(1), device=x.device)) + m.word.weight[0]

    cells = {"lstm": nn.LSTMCell(8, 4), "gru": nn.GRUCell(8, 4), "rnn": nn.RNNCell(8, 4)}
    return (5, 8), named(
        Using(last, rnn=nn.LSTM(8, 6, 2, batch_first=True, bidirectional=True, dropout=0.1)),
        Using(last, rnn=nn.LSTM(8, 6, batch_first=True, proj_size=3, bias=False)),
        Using(last, rnn=nn.RNN(8, 6, nonlinearity="relu", batch_first=True)),
        Using(lambda m, x: m.rnn(x.transpose(0, 1))[1][1].squeeze(0), rnn=nn.LSTM(8, 6)),
        Using(from_learned_state, rnn=nn.GRU(8, 6, batch_first=True), state=weights(1, 1, 6)),
        Using(unrolled, **cells),
        Using(embedded, word=nn.Embedding(4, 3, padding_idx=0), place=nn.Embedding(9, 3)),
        Using(lambda m, x: m.bag((x[..., 0] > 0).long()), bag=nn.EmbeddingBag(4, 3)),
        Using(lambda m, x: m.pair(x[:, 0], x[:, 1]), pair=nn.Bilinear(8, 8, 3)),
        Using(lambda m, x: m.cos(x[:, 0], x[:, 1]), cos=nn.CosineSimilarity()),
        Using(lambda m, x: m.far(x[:, 0], x[:, 1]), far=nn.PairwiseDistance()),
    )


def attention():
    def with_token(m, x):
        return m.layer(torch.cat([m.token.expand(x.size(0), -1, -1), x], 1))[:, 0]

    def padded(m, x):
        mask = (x[..., 0] > 0) & (torch.arange(5) > 0)
        return torch.cat(m.mha(x, x, x, key_padding_mask=mask), 2)

    def time_first(m, x):
        return m.layer(x.transpose(0, 1)).transpose(0, 1)

    def causal(m, x):
        return m.layer(x, x[:, :3], tgt_mask=nn.Transformer.generate_square_subsequent_mask(5))

    def crossed(m, x):
        return m.mha(x, x[..., :4], x[..., :6], need_weights=False)[0]

    first = {"batch_first": True}
    encoder = nn.TransformerEncoderLayer(8, 2, 12, norm_first=True, activation="gelu", **first)
    return (5, 8), named(
        Using(with_token, layer=encoder, token=weights(1, 1, 8)),
        Using(time_first, layer=nn.TransformerEncoderLayer(8, 4, 12)),
        Using(padded, mha=nn.MultiheadAttention(8, 2, **first)),
        Using(crossed, mha=nn.MultiheadAttention(8, 1, kdim=4, vdim=6, add_bias_kv=True, **first)),
        Using(causal, layer=nn.TransformerDecoderLayer(8, 2, 12, **first)),
    ) | {
        "fused": lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True),
        "einsum": lambda x: torch.einsum("bid,bjd,bje->bie", x, x, x),
        "products": lambda x: torch.baddbmm(x @ x.mT, x, x.transpose(1, 2), alpha=0.5).bmm(x),
    }


def arithmetic():
    unary = """abs neg sign square exp exp2 expm1 erf erfc sin cos tan atan sinh cosh asinh sinc
        floor ceil round trunc frac nan_to_num isnan isinf isfinite logical_not relu_ tanh_ half
        double long bool detach deg2rad"""
    positive = "sqrt rsqrt log log2 log10 log1p logit reciprocal asin acos atanh erfinv"
    binary = """add sub mul div true_divide floor_divide remainder fmod maximum minimum max min fmax
        atan2 hypot logaddexp copysign eq ne lt le gt ge logical_and logical_or logical_xor isclose
        add_ sub_ mul_ div_ type_as"""
    return (5, 8), {
        **{n: lambda x, n=n: getattr(x, n)() for n in unary.split()},
        **{n: lambda x, n=n: getattr(x.sigmoid(), n)() for n in positive.split()},
        **{n: lambda x, n=n: getattr(x, n)(x.flip(1) + 0.1) for n in binary.split()},
        "scalars": lambda x: (2 - x) * 3 / 4 + 1 / (x**2 + 1) + 2**x - x % 2 + x // 2,
        "scaled": lambda x: torch.add(x, x, alpha=2).sub(1, alpha=3).div(2, rounding_mode="floor"),
        "clamped": lambda x: x.clamp(-1, 1).clamp_min(-0.5).clip(max=0.5).clamp(x / 2).clamp_(0),
        "blended": lambda x: x.lerp(x * 2, 0.3).addcmul(x, x, value=2).addcdiv(x, x.exp()),
        "logic": lambda x: ~(x > 0) & (x < -1) | (x > 1) ^ (x != 0),
        "chosen": lambda x: torch.where(x > 0, x, 0.0) + torch.where(x > 1, 1.0, x).where(x < 0, x),
        "filled": lambda x: x.masked_fill(x > 1, -torch.inf).masked_fill_(x < -1, 2).exp(),
        "cast": lambda x: x.to(torch.int32).to(x.device).to(x).float().cpu(),
        "made": lambda x: torch.ones_like(x) + torch.full_like(x, 2) + torch.linspace(0, 1, 8),
        "made_to_size": lambda x: torch.cat(
            [x, torch.ones(x.size(0), 1, 8), x.new_zeros(x.shape)], 1
        ),
        "identity": lambda x: x @ torch.eye(8) + torch.full((8,), 0.5) + torch.ones(5, 8).triu(1),
        "by_size": lambda x: x * x.size(-1) ** -0.5 + x.numel() // x.size(0),
        "one_hot": lambda x: F.one_hot(x.argmax(2), 8),
        "binned": lambda x: torch.bucketize(x, torch.tensor([-1.0, 0.0, 1.0])),
        "no_grad": lambda x: torch.no_grad()(lambda: x.exp() + 1)() * x,
    }


def reductions():
    along = """sum mean prod amax amin argmax argmin std var nansum nanmean logsumexp cumsum cumprod
        logcumsumexp argsort count_nonzero softmax log_softmax"""
    pairs = "max min median sort cummax cummin"
    return (5, 8), {
        **{n: lambda x, n=n: getattr(x, n)(1) for n in along.split()},
        **{n: lambda x, n=n: torch.add(*getattr(x, n)(1)) for n in pairs.split()},
        "kept": lambda x: x.sum((1, 2), keepdim=True) + x.var(-1, unbiased=False, keepdim=True),
        "moments": lambda x: torch.add(*torch.std_mean(x, 1)) + torch.add(*torch.var_mean(x, 1)),
        "truths": lambda x: (x > 0).any(1) & (x > -2).all(1),
        "norms": lambda x: x.norm(dim=1) + x.norm(1, 1) + torch.linalg.norm(x, dim=1),
        "unit": lambda x: F.normalize(x, dim=-1),
        "best": lambda x: x.topk(2, 1)[0] + x.kthvalue(2, 1, True)[0] + x.diff(dim=1)[:, :2],
        "distances": lambda x: torch.cdist(x, x[:, :2] + 1),
        "contracted": lambda x: (
            torch.tensordot(x, torch.ones(5, 8, 2), 2) + x[:, 0, :2] @ torch.ones(2, 2).T
        ),
    }


def indexing():
    def assigned(x):
        out = torch.zeros(x.size(0), 5, 8)
        out[:, 0] = x[:, 1]
        out[:, 1:3, ::2] += 2
        out[:, 4] = 1.5
        out[:, [2, 3], 1] = x[:, 0, :2]
        return out

    def masked(x):
        x[x < 0] = 0
        return x

    def rows(x):
        return x[torch.arange(x.size(0)), x[..., 0].argmax(1)]

    order = torch.tensor([3, 0, 1])
    return (5, 8), {
        "sliced": lambda x: x[:, 1:-1, ::3][..., None, -1],
        "listed": lambda x: x[:, [0, 2]][:, :, [1, 7]] + x[:, [0, 1], [2, 3]].unsqueeze(1),
        "stored_mask": Using(lambda m, x: x[:, m.keep] * 2, keep=torch.arange(5) % 2 == 0),
        "assigned": assigned,
        "masked": masked,
        "rows": rows,
        "selected": lambda x: x.index_select(1, order).narrow(2, 1, 4).select(1, 0),
        "gathered": lambda x: x.gather(1, x.argsort(1)) + x.take_along_dim(x.argsort(2), 2),
        "scattered": lambda x: x.scatter(1, x.argsort(1), x).scatter_add(1, x.argsort(1), x),
        "marked": lambda x: torch.zeros_like(x).scatter_(1, x.argmax(1, True), 1.0),
        "indexed": lambda x: x.index_add(1, order, x[:, :3]).index_fill(2, order, 1),
        "joined": lambda x: torch.stack([torch.cat([x, x], 1), torch.hstack([x, -x])], -1),
        "split": lambda x: torch.cat(
            [*x.split(4, 2)[::-1], *x.split([3, 5], 2), x.split(3, 2)[2]], 2
        ),
        "chunked": lambda x: x.chunk(3, 2)[1] + x.tensor_split(3, 2)[0] + x.unbind(2)[1][..., None],
        "paired_up": lambda x: torch.sub(*torch.cat([x, x.exp()]).tanh().split(x.size(0))),
        "moved": lambda x: x.movedim(1, 2).swapaxes(1, 2).permute(2, 0, 1).transpose(0, 1),
        "reshaped": lambda x: (
            x.flatten(0, 1).unflatten(0, (-1, 5)).view_as(x).reshape(x.size(0), 4, -1)
        ),
        "repeated": lambda x: x.repeat(1, 2, 1).repeat_interleave(2, 2).tile(2),
        "expanded": lambda x: x[:, :1].expand(x.size(0), 3, 8).broadcast_to(x.size(0), 3, 8),
        "diagonals": lambda x: x.diagonal(0, 1, 2).diag_embed().tril(),
        "grid": lambda x: (
            x + torch.add(*torch.meshgrid(torch.arange(5), torch.arange(8), indexing="ij"))
        ),
    }


FAMILIES = {
    **{f"{n}d_layers": lambda n=n: _spatial(n) for n in (1, 2, 3)},
    **{
        family.__name__: family
        for family in (activations, images, sequences, attention, arithmetic, reductions, indexing)
    },
}
