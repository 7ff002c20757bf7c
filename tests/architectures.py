"""Small networks of every shape that pruning and lifting must handle.

`ARCHITECTURES[name]()` gives a seeded module in eval mode and a batch of example inputs.
"""

import torch
from torch import nn
from torch.nn import functional as F

ARCHITECTURES = {}
IMAGES, SIGNALS, ROWS, SEQUENCES = (3, 8, 8), (3, 16), (12,), (6, 32)
TOKENS = "tokens"


def architecture(*shapes, name=None):
    def register(build):
        def factory(samples=4):
            with torch.random.fork_rng():
                torch.manual_seed(0)
                module = build().eval()
                _unsettle_norms(module)
                return module, tuple(_example(shape, samples) for shape in shapes)

        ARCHITECTURES[name or build.__name__] = factory
        return build

    return register


def _example(shape, samples):
    return torch.randint(50, (samples, 6)) if shape == TOKENS else torch.randn(samples, *shape)


@torch.no_grad()
def _unsettle_norms(module):
    """A fresh norm treats all channels alike, which would hide a cut of the wrong ones."""
    for tensor in module.state_dict().values():
        if tensor.is_floating_point() and tensor.numel() > 1 and tensor.std() == 0:
            tensor += 0.4 * torch.rand_like(tensor) - 0.2


class Net(nn.Module):
    """Named layers, and a function of the module and its inputs as the forward pass."""

    def __init__(self, run, **parts):
        super().__init__()
        self.run = run
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.run(self, *inputs)


def conv(fan_in, width, kernel=3, **options):
    return nn.Conv2d(fan_in, width, kernel, padding=kernel // 2, **options)


def block(fan_in, width, kernel=3, **options):
    layer = conv(fan_in, width, kernel, bias=False, **options)
    return nn.Sequential(layer, nn.BatchNorm2d(width), nn.ReLU())


def head(width):
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 5))


@architecture(ROWS)
def perceptron():
    return nn.Sequential(
        *(nn.Linear(12, 48), nn.BatchNorm1d(48), nn.ReLU(), nn.Dropout(0.1)),
        *(nn.Linear(48, 32), nn.Tanh(), nn.Linear(32, 5)),
    )


@architecture(IMAGES)
def flatten():
    return nn.Sequential(block(3, 16), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(256, 5))


@architecture(IMAGES)
def hard_coded_view():
    def run(m, x):
        return m.fc2(F.relu(m.fc1(F.max_pool2d(m.b(m.a(x)), 2).view(-1, 256))))

    return Net(run, a=block(3, 16), b=block(16, 16), fc1=nn.Linear(256, 32), fc2=nn.Linear(32, 5))


@architecture(IMAGES)
def view_by_attribute():
    def run(m, x):
        return m.fc(F.max_pool2d(m.a(x), 2).view(-1, m.width * 4 * 4))

    return Net(run, a=block(3, 16), fc=nn.Linear(256, 5), width=16)


@architecture(IMAGES)
def residual():
    def run(m, x):
        x = m.stem(x)
        x = F.relu(x + m.b(m.a(x)))
        y = m.skip(x)
        y += m.down(x)
        return m.head(y)

    down, skip = block(16, 32, stride=2), conv(16, 32, 1, stride=2)
    parts = {"stem": block(3, 16), "a": block(16, 24), "b": block(24, 16)}
    return Net(run, **parts, down=down, skip=skip, head=head(32))


@architecture(IMAGES)
def shared_skip():
    def run(m, x):
        skip = m.stem(x)
        return m.head(m.b(m.a(skip) + skip) + skip)

    return Net(run, stem=block(3, 16), a=block(16, 16), b=block(16, 16), head=head(16))


@architecture(IMAGES)
def concatenation():
    def run(m, x):
        x = torch.cat([x, m.a(x)], dim=1)
        x = torch.cat([m.b(x), x], dim=1)
        return m.head(m.c(m.norm(x)))

    parts = {"a": block(3, 16), "b": block(19, 24), "c": block(43, 16, 1)}
    return Net(run, **parts, norm=nn.BatchNorm2d(43), head=head(16))


@architecture(IMAGES)
def grouped():
    return nn.Sequential(block(3, 4), conv(4, 8, groups=2), block(8, 32, groups=4), head(32))


@architecture(IMAGES)
def depthwise_multiplier():
    return nn.Sequential(block(3, 16), block(16, 32, groups=16), block(32, 16, 1), head(16))


@architecture(IMAGES)
def inverted_residual():
    def run(m, x):
        x = m.stem(x)
        y = m.depthwise(m.expand(x))
        gate = F.hardsigmoid(m.excite(F.silu(m.squeeze(y.mean((2, 3), keepdim=True)))))
        return m.head(x + m.project(y * gate))

    parts = {"expand": block(16, 64, 1), "depthwise": block(64, 64, groups=64)}
    parts |= {"squeeze": conv(64, 16, 1), "excite": conv(16, 64, 1), "project": conv(64, 16, 1)}
    return Net(run, stem=block(3, 16), **parts, head=head(16))


@architecture(IMAGES)
def squeeze_excite():
    def run(m, x):
        x = m.stem(x)
        batch, channels = x.shape[:2]
        gate = m.gate(F.adaptive_avg_pool2d(x, 1).view(batch, channels))
        return m.head(x * gate.view(batch, channels, 1, 1).expand_as(x))

    gate = nn.Sequential(nn.Linear(32, 8), nn.ReLU(), nn.Linear(8, 32), nn.Sigmoid())
    return Net(run, stem=block(3, 32), gate=gate, head=head(32))


@architecture(IMAGES)
def chunk_then_cat():
    def run(m, x):
        left, right = m.stem(x).chunk(2, dim=1)
        return m.head(m.fuse(torch.cat([left, right, m.inner(right)], dim=1)))

    return Net(run, stem=block(3, 32), inner=block(16, 16), fuse=block(48, 16, 1), head=head(16))


@architecture(IMAGES)
def channel_shuffle():
    def run(m, x):
        x = m.a(m.stem(x))
        batch, channels, height, width = x.shape
        x = x.view(batch, 2, channels // 2, height, width).transpose(1, 2)
        return m.head(m.b(x.reshape(batch, -1, height, width)))

    return Net(run, stem=block(3, 16), a=block(16, 32, groups=2), b=block(32, 16), head=head(16))


@architecture(IMAGES)
def one_output_channel():
    def run(m, x):
        x = m.stem(x)
        return m.head(m.after(x * torch.sigmoid(m.attend(x))))

    return Net(run, stem=block(3, 16), attend=conv(16, 1), after=block(16, 16), head=head(16))


@architecture(SIGNALS)
def conv1d():
    return nn.Sequential(
        *(nn.Conv1d(3, 16, 5, padding="same"), nn.BatchNorm1d(16), nn.ELU(), nn.MaxPool1d(2)),
        *(nn.Conv1d(16, 32, 3, dilation=2), nn.ReLU(), nn.Flatten(), nn.Linear(128, 5)),
    )


@architecture(IMAGES)
def transposed():
    def run(m, x):
        skip = m.stem(x)
        return m.out(torch.cat([F.relu(m.up(m.down(skip))), skip], dim=1))

    up = nn.ConvTranspose2d(32, 24, 2, stride=2)
    return Net(run, stem=block(3, 16), down=block(16, 32, stride=2), up=up, out=conv(40, 2, 1))


@architecture(IMAGES)
def pixel_shuffle():
    return nn.Sequential(conv(3, 64), nn.PixelShuffle(2), nn.ReLU(), conv(16, 3))


@architecture(IMAGES)
def group_norm():
    return nn.Sequential(
        *(conv(3, 32), nn.GroupNorm(4, 32), nn.SiLU()),
        *(conv(32, 16), nn.InstanceNorm2d(16, affine=True), nn.ReLU(), head(16)),
    )


@architecture(ROWS)
def layer_norm():
    return nn.Sequential(
        *(nn.Linear(12, 32), nn.LayerNorm(32), nn.GELU(), nn.Linear(32, 32)),
        *(nn.LayerNorm(32, elementwise_affine=False), nn.ReLU(), nn.Linear(32, 5)),
    )


@architecture(IMAGES)
def hand_written_norm():
    def run(m, x):
        x = m.stem(x)
        x = x - x.mean(1, keepdim=True)
        x = x / torch.sqrt(x.pow(2).mean(1, keepdim=True) + 1e-6)
        return m.head(F.relu(m.gain[:, None, None] * x))

    return Net(run, stem=conv(3, 32), gain=nn.Parameter(torch.ones(32)), head=head(32))


@architecture(IMAGES)
def per_channel_parameters():
    def run(m, x):
        return m.head(m.prelu(m.stem(x) * m.scale.exp().view(1, -1, 1, 1) + m.shift))

    scale, shift = nn.Parameter(torch.zeros(32)), nn.Parameter(torch.zeros(1, 32, 1, 1))
    return Net(run, stem=conv(3, 32), scale=scale, shift=shift, prelu=nn.PReLU(32), head=head(32))


@architecture(IMAGES)
def permutes():
    def run(m, x):
        x = m.stem(x)
        y = m.norm(m.depthwise(x).permute(0, 2, 3, 1))
        y = m.gamma * m.narrow(F.gelu(m.widen(y)))
        return m.head(x + y.permute(0, 3, 1, 2))

    parts = {"depthwise": conv(16, 16, groups=16), "norm": nn.LayerNorm(16)}
    parts |= {"widen": nn.Linear(16, 64), "narrow": nn.Linear(64, 16)}
    return Net(run, stem=conv(3, 16), **parts, gamma=nn.Parameter(torch.ones(16)), head=head(16))


@architecture(ROWS)
def gates():
    def run(m, x):
        value, gate = m.fused(F.silu(m.gate(x)) * m.up(x)).chunk(2, dim=-1)
        return m.out(F.glu(m.last(value * torch.sigmoid(gate))))

    parts = {"gate": nn.Linear(12, 32), "up": nn.Linear(12, 32), "fused": nn.Linear(32, 64)}
    return Net(run, **parts, last=nn.Linear(32, 48), out=nn.Linear(24, 5))


@architecture(TOKENS)
def transformer_encoder():
    def run(m, tokens):
        return m.out(m.encoder(m.embed(tokens)).mean(1))

    layer = nn.TransformerEncoderLayer(16, 2, 96, batch_first=True)
    encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    return Net(run, embed=nn.Embedding(50, 16), encoder=encoder, out=nn.Linear(16, 5))


@architecture(SEQUENCES)
def separate_attention():
    def run(m, x):
        batch, length, _ = x.shape
        q, k, v = (
            part(x).view(batch, length, m.num_heads, 8).transpose(1, 2) for part in (m.q, m.k, m.v)
        )
        mixed = (q @ k.transpose(-2, -1) / 8**0.5).softmax(-1) @ v
        return m.out((x + m.proj(mixed.transpose(1, 2).reshape(batch, length, -1)))[:, 0])

    parts = {name: nn.Linear(32, 32) for name in ("q", "k", "v", "proj")}
    return Net(run, **parts, out=nn.Linear(32, 5), num_heads=4)


@architecture(SEQUENCES)
def fused_attention():
    def run(m, x):
        batch, length, _ = x.shape
        q, k, v = m.qkv(x).reshape(batch, length, 3, m.num_heads, 8).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v).transpose(1, 2)
        return m.out((x + m.proj(mixed.reshape(batch, length, m.inner))).mean(1))

    parts = {"qkv": nn.Linear(32, 96), "proj": nn.Linear(32, 32), "out": nn.Linear(32, 5)}
    return Net(run, **parts, num_heads=4, inner=32)


@architecture(TOKENS)
def text_convolution():
    def run(m, tokens):
        return m.out(F.relu(m.conv(m.embed(tokens).transpose(1, 2))).amax(2))

    return Net(run, embed=nn.Embedding(50, 24), conv=nn.Conv1d(24, 32, 3), out=nn.Linear(32, 5))


@architecture(IMAGES, ROWS)
def two_inputs_two_outputs():
    def run(m, image, row):
        joined = F.relu(m.join(torch.cat([m.see(image).mean((2, 3)), m.read(row).relu()], 1)))
        return m.classes(joined), m.value(joined)

    parts = {"see": block(3, 16), "read": nn.Linear(12, 24), "join": nn.Linear(40, 32)}
    return Net(run, **parts, classes=nn.Linear(32, 5), value=nn.Linear(32, 1))


@architecture(IMAGES)
def called_twice():
    def run(m, x):
        return m.head(m.again(m.again(m.stem(x))))

    return Net(run, stem=block(3, 16), again=block(16, 16), head=head(16))


@architecture(ROWS)
def tied_weights():
    layers = [nn.Linear(12, 32), nn.Linear(32, 32), nn.Linear(32, 32), nn.Linear(32, 5)]
    layers[2].weight = layers[1].weight
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.Tanh())))
