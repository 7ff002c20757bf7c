"""What the three models share."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

BATCH = 8


def block(fan_in: int, width: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(fan_in, width, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU())


def pictures(files: list[Path], height: int, width: int) -> Tensor:
    resized = (Image.open(at).resize((width, height), Image.Resampling.BILINEAR) for at in files)
    return torch.from_numpy(np.stack(list(map(np.asarray, resized)))).permute(0, 3, 1, 2) / 255


def train(model: nn.Module, samples: int, epochs: int, loss_of: Callable[[Tensor], Tensor]) -> None:
    """`loss_of` takes the numbers of a batch's samples."""
    steps = samples // BATCH
    model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, epochs * steps)
    has_bf16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    for epoch in range(epochs):
        total = 0.0
        for rows in torch.randperm(samples)[: steps * BATCH].split(BATCH):
            with torch.autocast("cpu", enabled=has_bf16):
                loss = loss_of(rows)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total += loss.item()
        print(f"Epoch {epoch}: loss {total / steps:.4f}", flush=True)
