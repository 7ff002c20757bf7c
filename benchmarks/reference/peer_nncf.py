"""NNCF 2.19's accuracy-aware loop on one reference job. Runs in an environment of its own."""

import os
import sys
import tempfile
from typing import Any
from unittest.mock import MagicMock

from torch import nn

from benchmarks.reference import fashion

RECIPE = {
    "input_info": {"sample_size": [1, *fashion.SAMPLE_SHAPE]},
    "compression": {
        "algorithm": "filter_pruning",
        "pruning_init": 0.05,
        "params": {
            "schedule": "exponential",
            "pruning_target": 0.1,
            "pruning_steps": 2,
            "filter_importance": "L2",
            "prune_first_conv": True,
            "prune_downsample_convs": True,
        },
    },
    "accuracy_aware_training": {
        "mode": "adaptive_compression_level",
        "params": {
            "maximal_relative_accuracy_degradation": fashion.BUDGET_PERCENT,
            "initial_training_phase_epochs": 2,
            "patience_epochs": 3,
        },
    },
}


def main() -> None:
    arguments = fashion.peer_arguments()
    os.environ.update(NNCF_CI="1", OPENVINO_TELEMETRY_OPTOUT="1", NNCF_TORCH_LEGACY_TRACING="1")
    from nncf import NNCFConfig
    from nncf.common.accuracy_aware_training import create_accuracy_aware_training_loop
    from nncf.torch import create_compressed_model

    # The loop imports torchvision only to draw a TensorBoard picture.
    sys.modules["torchvision"] = sys.modules["torchvision.transforms"] = MagicMock()

    train, validation = (fashion.Images.read(arguments.data, s) for s in ("train", "val"))
    model = fashion.trained_model(arguments.data, arguments.model)
    names = set(model.state_dict())
    baseline = fashion.accuracy(model, validation)
    config = NNCFConfig.from_dict(RECIPE)
    controller, model = create_compressed_model(model, config, dump_graphs=False)
    epochs = 0

    def train_epoch(_controller: Any, model: nn.Module, optimizer: Any, **_: Any) -> None:
        nonlocal epochs
        epochs += 1
        fashion.train_one_cycle(model, optimizer, train)

    with tempfile.TemporaryDirectory() as logs:
        model = create_accuracy_aware_training_loop(config, controller, baseline).run(
            model,
            train_epoch_fn=train_epoch,
            validate_fn=lambda model, **_: fashion.accuracy(model, validation),
            configure_optimizers_fn=lambda: (fashion.nesterov(model), None),
            log_dir=logs,
        )
    print("validation", fashion.accuracy(model, validation))
    rate = controller.compression_rate
    zeroed = controller.strip(do_copy=False).state_dict()
    fashion.store_result(arguments.out, {name: zeroed[name] for name in names}, rate, epochs)


if __name__ == "__main__":
    main()
