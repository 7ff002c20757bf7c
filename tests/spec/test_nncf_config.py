import json

import pytest

from prunery.spec.errors import InputError
from prunery.spec.nncf_config import convert_nncf_config

COMMENTED = """{
    // The model's input.
    "input_info": {"sample_size": [1, 3, 32, 32]},
    "batch_size": 256,
    "log_dir": "http://not/a/comment",
    "optimizer": {"base_lr": 0.1, "weight_decay": 5e-4},
    "accuracy_aware_training": {
        "mode": "adaptive_compression_level",
        "params": {
            "maximal_relative_accuracy_degradation": 0.5, /* percent */
            "initial_training_phase_epochs": 20,
            "patience_epochs": 7,
            "lr_reduction_factor": 0.3,
        }
    },
    "compression": [
        {
            "algorithm": "filter_pruning",
            "pruning_init": 0.1,
            "params": {"pruning_target": 0.3, "pruning_steps": 15, "filter_importance": "L1"}
        },
        {"algorithm": "quantization", "weights": {"bits": 4}},
        {"algorithm": "knowledge_distillation", "type": "softmax", "scale": 3, "temperature": 4}
    ]
}"""


def never_asked(budget):
    raise AssertionError(f"Asked about {budget}")


@pytest.fixture
def convert(tmp_path):
    def convert(config, is_percent=never_asked, encoding="utf-8"):
        path = tmp_path / "nncf_config.json"
        path.write_text(config if isinstance(config, str) else json.dumps(config), encoding)
        return convert_nncf_config(path, is_percent)

    return convert


def pruning(**keys):
    return {"compression": {"algorithm": "filter_pruning", **keys}}


def with_absolute_budget(budget):
    params = {"maximal_absolute_accuracy_degradation": budget, "maximal_total_epochs": 9}
    return pruning() | {"accuracy_aware_training": {"mode": "early_exit", "params": params}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_each_key_is_carried_over_or_listed(convert, encoding):
    conversion = convert(COMMENTED, encoding=encoding)

    assert conversion.settings == {
        "budget": {"maximal_relative_accuracy_degradation": 0.5},
        "search": {
            "mode": "adaptive_compression_level",
            "initial_training_phase_epochs": 20,
            "patience_epochs": 7,
            "lr_reduction_factor": 0.3,
        },
        "compression": {
            "algorithm": "filter_pruning",
            "initial_rate": 0.1,
            "target_rate": 0.3,
            "pruning_steps": 15,
            "precision": "int8",
        },
        "training": {
            "batch_size": 256,
            "weight_decay": 5e-4,
            "distillation": {"weight": 0.75, "temperature": 4},
        },
    }
    assert set(conversion.left_out) == {
        "input_info.sample_size",
        "log_dir",
        "optimizer.base_lr",
        "compression[0].params.filter_importance",
        "compression[1].weights.bits",
    }
    assert conversion.notes == []


@pytest.mark.parametrize(
    ("algorithm", "params", "ramp"),
    [
        ("filter_pruning", {}, (0, 0.5, 100)),
        ("filter_pruning", {"schedule": "baseline", "pruning_target": 0.2}, (0, 0.2, 0)),
        ("filter_pruning", {"pruning_flops_target": 0.75}, (0, 0.5, 100)),
        ("magnitude_sparsity", {}, (0, 0.5, 90)),
        ("rb_sparsity", {"sparsity_target": 0.98, "sparsity_target_epoch": 6}, (0, 0.98, 6)),
        (
            "magnitude_sparsity",
            {
                "schedule": "multistep",
                "multistep_steps": [4, 8],
                "multistep_sparsity_levels": [0.2, 0.4, 0.7],
            },
            (0.2, 0.7, 8),
        ),
    ],
)
def test_the_schedule_has_nncfs_ends_and_defaults(convert, algorithm, params, ramp):
    conversion = convert({"compression": {"algorithm": algorithm, "params": params}})

    made = conversion.settings["compression"]
    assert (made["initial_rate"], made["target_rate"], made["pruning_steps"]) == ramp
    assert (made["algorithm"], made["precision"]) == (algorithm, "f32")
    assert conversion.left_out == {}


def test_an_approximation_is_said(convert):
    notes = " ".join(convert({"compression": {"algorithm": "magnitude_sparsity"}}).notes)

    assert "polynomial" in notes
    assert "no accuracy budget" in notes


@pytest.mark.parametrize(("given", "percent", "made"), [(0.7, True, 0.007), (0.02, False, 0.02)])
def test_an_absolute_budget_follows_the_answer(convert, given, percent, made):
    conversion = convert(with_absolute_budget(given), lambda budget: percent)

    assert conversion.settings["budget"] == {"maximal_absolute_accuracy_degradation": made}


def test_a_budget_that_every_model_meets_is_refused(convert):
    with pytest.raises(InputError, match=r"write 0\.01"):
        convert(with_absolute_budget(1.0), lambda budget: False)


def test_scopes_become_module_names_or_are_listed(convert):
    scopes = [
        "ResNet/Sequential[layer1]/BasicBlock[0]/NNCFConv2d[conv1]/conv2d_0",
        "ResNet/Sequential[layer2]",
        "{re}.*downsample.*",
        "ResNet/Sequential[layer3]/BasicBlock[0]/__iadd___0",
    ]
    conversion = convert(pruning(ignored_scopes=scopes) | {"ignored_scopes": "Net/NNCFLinear[fc]"})

    assert conversion.settings["compression"]["ignored_scopes"] == [
        "fc",
        "layer1.0.conv1",
        "layer2",
    ]
    assert set(conversion.left_out) == {f"compression.ignored_scopes[{i}]" for i in (2, 3)}


def test_a_second_searched_algorithm_is_listed(convert):
    both = [{"algorithm": "rb_sparsity", "sparsity_init": 0.1}, {"algorithm": "filter_pruning"}]
    conversion = convert({"compression": both})

    assert conversion.settings["compression"]["algorithm"] == "filter_pruning"
    assert set(conversion.left_out) == {"compression[0].algorithm", "compression[0].sparsity_init"}


def test_quantization_alone(convert):
    conversion = convert({"compression": {"algorithm": "quantization", "overflow_fix": "disable"}})

    assert conversion.settings["compression"] == {"algorithm": "quantization"}
    assert conversion.settings["target"] == {"cpu": "host"}
    assert "search" not in conversion.settings


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("{", "Cannot read"),
        ("[]", "must be an object"),
        ({}, "none of"),
        ({"compression": [{}]}, r"compression\[0\]\.algorithm"),
        (pruning(params=3), "compression.params must be an object"),
        (pruning(pruning_init="low"), "pruning_init must be a number"),
        (pruning(params={"pruning_target": 1.5}), "target_rate"),
    ],
)
def test_a_faulty_configuration_is_told_why(convert, config, cause):
    with pytest.raises(InputError, match=cause):
        convert(config)
