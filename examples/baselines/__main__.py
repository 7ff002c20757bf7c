"""python -m examples.baselines DATA unet|detector|spotter: writes DATA/NAME.pt2."""

import argparse
from pathlib import Path

import torch

from examples.baselines import detector, spotter, unet

MODELS = {"unet": unet.write, "detector": detector.write, "spotter": spotter.write}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("model", choices=MODELS)
arguments = parser.parse_args()
torch.manual_seed(0)
MODELS[arguments.model](arguments.data, arguments.data / f"{arguments.model}.pt2")
