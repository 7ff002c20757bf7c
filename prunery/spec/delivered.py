"""The names of the files in a result. Each runtime's own are in `MODEL_FILES`."""

REPORT, REPORT_PAGE = "report.json", "report.html"
WEIGHTS, CUTS, HUB_SETTINGS = "weights.safetensors", "cuts.json", "hub.json"
PREPROCESSING, BASELINE_PREPROCESSING = "preprocessing.json", "baseline_preprocessing.json"
CONTINUED_FILE = "model.pt2"
"""What `model.job` starts from. A model that torch cannot export is delivered without it."""


def of_the_baseline(model_file: str) -> str:
    return "baseline" + model_file.removeprefix("model")
