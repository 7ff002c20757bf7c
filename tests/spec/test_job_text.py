import pytest

from prunery import InputError
from prunery.spec.job import parse_job, read_job

MODEL = "model: {builtin: mlp}\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="job.yaml", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        return read_job(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        ("ignore", "[No, Yes, off, 2, '3']", ["No", "Yes", "off", 2, "3"]),
        ("label", "on", "on"),
        ("label", "True", "True"),
        ("label", "-1", -1),
        ("label", "2024-01-31", "2024-01-31"),
        ("label", "null", None),
        ("classes", "[01, 010, 1.10, 1e3, 0x1F, 1_0]", ["01", "010", "1.10", "1e3", "0x1F", "1_0"]),
        ("classes", "[null, true, .nan, 7, 0.5, =]", ["null", "true", ".nan", "7", "0.5", "="]),
        ("sheet", "12:30", "12:30"),
        ("separator", '"\t"', "\t"),
        ("header", "no", False),
        ("header", "True", True),
        ("max_tokens", "010", 10),
    ],
)
def test_a_value_means_what_was_typed(read, key, typed, meant):
    job = read(f"{MODEL}dataset:\n  path: table.csv\n  {key}: {typed}\n")

    assert getattr(job.dataset, key) == meant


@pytest.mark.parametrize("typed", ["1e-2", "0.010", ".01", "1.0E-2"])
def test_every_spelling_of_a_number_is_that_number(read, typed):
    optimizer = f"training: {{optimizer: {{name: sgd, lr: {typed}}}}}"

    assert read(f"{MODEL}dataset: {{builtin: digits}}\n{optimizer}").training.optimizer.lr == 0.01


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (
            "job.yaml",
            f"budget: {{}}\n{MODEL}budget: {{}}",
            "'budget' is given twice, on lines 1 and 3",
        ),
        ("job.yaml", f"{MODEL}dataset:\n  label: a\n  'label': b", "'label' .* lines 3 and 4"),
        ("job.json", '{"budget": {},\n"budget": {}}', "'budget' .* lines 1 and 2"),
    ],
)
def test_a_key_that_is_given_twice_is_refused_with_both_lines(read, name, text, words):
    with pytest.raises(InputError, match=words):
        read(text, name)


@pytest.mark.parametrize("name", ["job.json", "job.yaml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_read_as_editors_save_it(read, name, encoding):
    text = (
        '{\r\n\t"model":{"builtin":"mlp"},\r\n\t"dataset":{"path":"a\\/é","classes":[1.10,2]}\r\n}'
    )
    dataset = read(text, name, encoding).dataset

    assert (dataset.path, dataset.classes) == ("a/é", ["1.10", "2"])


def test_a_section_can_be_merged_into_another(read):
    budget = "budget:\n  also:\n  - &a {metric: macro_f1}\n  - {<<: *a, metric: accuracy}"
    job = read(f"{MODEL}dataset: {{builtin: digits}}\n{budget}")

    assert [allowance.metric for allowance in job.budget.also] == ["macro_f1", "accuracy"]


def aliases(levels, merged=False):
    lines = ["a0: &a0 {x: 1}"]
    for n in range(1, levels):
        nine = ", ".join([f"*a{n - 1}"] * 9)
        lines.append(f"a{n}: &a{n} " + (f"{{<<: [{nine}]}}" if merged else f"[{nine}]"))
    return "\n".join([*lines, f"training: {{optimizer: {{name: *a{levels - 1}}}}}"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("job.yaml", aliases(12)),
        ("job.yaml", aliases(12, merged=True)),
        ("job.yaml", "name: &a [*a]"),
        ("job.yaml", "name: " + "[" * 2000 + "]" * 2000),
        ("job.json", '{"name": ' + "[" * 20_000 + "]" * 20_000 + "}"),
    ],
    ids=["aliases", "merges", "a circle", "deep", "deep JSON"],
)
def test_a_job_that_unfolds_without_end_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="it is nested"):
        read_job(tmp_path / name)


@pytest.mark.parametrize(
    ("section", "key", "value", "line"),
    [
        (
            "budget",
            "metric",
            "acc",
            "budget.metric: 'acc' is not a choice. Choose from: accuracy, ",
        ),
        ("compression", "precision", "fp16", "compression.precision: Input should be 'f32'"),
        ("model", "outputs", ["logit"], "model.outputs.0: Input should be 'logits', "),
        ("dataset", "preprocessing", {"resize": "big"}, "dataset.preprocessing.resize: Input"),
    ],
)
def test_a_wrong_value_gets_one_line(section, key, value, line):
    job = {"model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}}
    with pytest.raises(InputError) as refusal:
        parse_job(job | {section: job.get(section, {}) | {key: value}})
    (only,) = str(refusal.value).splitlines()
    assert only.startswith(line)
