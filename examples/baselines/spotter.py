"""A keyword spotter for spoken digits, and a listing of the recordings."""

import csv
from pathlib import Path

import soundfile
import torch
from torch import Tensor, nn
from torch.nn import functional as F

import prunery
from examples.baselines.training import block, train

RATE, WINDOW, BANDS, EPOCHS = 8000, 200, 40, 8
HELD_OUT = {"jackson": "validation", "theo": "test"}


class Spotter(nn.Module):
    waves: Tensor

    def __init__(self) -> None:
        super().__init__()
        hertz = 700 * (torch.logspace(0.06, 0.8, BANDS) - 1)
        phases = 2 * torch.pi * hertz[:, None] * torch.arange(WINDOW) / RATE
        waves = torch.cat([phases.cos(), phases.sin()]) * torch.hann_window(WINDOW)
        self.register_buffer("waves", waves[:, None])
        self.layers = nn.Sequential(
            block(1, 32, 2), block(32, 64, 2), block(64, 64), block(64, 128, 2), block(128, 128)
        )
        self.head = nn.Linear(128, 10)

    def forward(self, sound: Tensor) -> Tensor:
        power = F.conv1d(sound[:, None], self.waves, stride=WINDOW // 2).square()
        spectrogram = (power[:, :BANDS] + power[:, BANDS:] + 1e-4).log()
        return self.head(self.layers(spectrogram[:, None]).amax((2, 3)))


def write(data: Path, out: Path) -> None:
    rows = []
    for file in sorted((data / "recordings").glob("*.wav")):
        digit, speaker, _ = file.stem.split("_")
        rows.append((file.name, digit, speaker, HELD_OUT.get(speaker, "train")))
    with (data / "recordings/digits.csv").open("w", newline="") as listing:
        csv.writer(listing).writerows([("file", "label", "speaker", "split"), *rows])
    rows = [row for row in rows if row[3] == "train"]
    sounds = torch.zeros(len(rows), RATE)
    for sound, (name, *_) in zip(sounds, rows, strict=True):
        samples = soundfile.read(data / "recordings" / name, RATE)[0]
        sound[: len(samples)] = torch.from_numpy(samples)
    digits, model = torch.tensor([int(row[1]) for row in rows]), Spotter()

    def loss_of(batch: Tensor) -> Tensor:
        loudness = 10 ** (2 * torch.rand(len(batch), 1) - 1.3)
        return F.cross_entropy(model(sounds[batch] * loudness), digits[batch])

    train(model, len(rows), EPOCHS, loss_of)
    prunery.export_model(
        model, sounds[:2], out, preprocessing={"sample_rate": RATE}, classes=range(10)
    )
