"""Numbers in the units that people read. A missing value is a dash."""

from math import floor, log10

MISSING = "\N{EN DASH}"
PHASES = {
    "loading": "Reading the model and the data",
    "baseline": "Preparing the baseline",
    "initial": "Initial phase",
    "search": "Searching",
    "finishing": "Finishing",
    "export": "Exporting and checking",
}


def is_percentage(metric: str) -> bool:
    """Whether a metric, named as in a report, is a share of samples and so reads as a percent."""
    return metric.partition(" ")[0].endswith(("accuracy", "recall", "f1", "agreement"))


def metric_name(metric: str) -> str:
    name, space, details = metric.partition(" ")
    spelled = {"macro_f1": "macro F1", "roc_auc": "ROC AUC", "mae": "MAE", "rmse": "RMSE"}
    spelled |= {"r2": "R\N{SUPERSCRIPT TWO}", "custom": "score"}
    spelled |= {"mean_iou": "mean IoU", "iou": "IoU", "dice": "Dice", "f1": "F1", "ndcg": "nDCG"}
    spelled |= {"map": "mAP", "map_50": "mAP at 0.5", "ap": "AP", "ap_50": "AP at 0.5"}
    spelled |= {"entity_f1": "entity F1", "answer_f1": "answer F1", "spearman": "Spearman's rho"}
    return spelled.get(name, name.replace("_", " ")) + space + details


def number(value: float | None, digits: int = 3) -> str:
    """At most `digits` significant digits after the point, and every digit before it."""
    if value is None:
        return MISSING
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:z.{digits}g}"
    decimals = max(0, digits - 1 - floor(log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def counted(amount: float, noun: str) -> str:
    return f"{number(amount)} {noun}{'' if amount == 1 else 's'}"


def percent(fraction: float | None) -> str:
    return MISSING if fraction is None else f"{number(fraction * 100)}%"


def score(value: float | None, metric: str) -> str:
    if value is not None and is_percentage(metric):
        return f"{value:.2%}"
    return number(value, 4)


def drop(value: float | None, metric: str) -> str:
    """A difference between two scores."""
    if value is not None and is_percentage(metric):
        return f"{value * 100:z.2f} points"
    return number(value)


def size(value: float | None) -> str:
    """Bytes, in decimal units."""
    return _scaled(value, (" B", " kB", " MB", " GB", " TB"))


def count(value: float | None) -> str:
    return _scaled(value, ("", "k", "M", "G", "T"))


def milliseconds(value: float | None) -> str:
    return _scaled(None if value is None else value * 1000, (" \N{MICRO SIGN}s", " ms", " s"))


def duration(seconds: float | None) -> str:
    if seconds is None:
        return MISSING
    if seconds < 59.5:
        return f"{number(round(seconds, 2), 2)} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def _scaled(value: float | None, suffixes: tuple[str, ...]) -> str:
    if value is None:
        return MISSING
    for suffix in suffixes[:-1]:
        if abs(value) < 999.5:
            return number(value) + suffix
        value /= 1000
    return number(value) + suffixes[-1]
