from prunery.jobs.fingerprint import fingerprint, fingerprints_in_0_1, input_digests
from prunery.spec.job import parse_job

JOB = parse_job({"model": {"builtin": "mlp"}, "dataset": {"path": "data"}})


def test_a_folder_is_hashed_as_it_is_read(tmp_path):
    for folder in ("data", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "data/train").symlink_to(tmp_path / "elsewhere")

    def after_writing(file, text):
        (tmp_path / file).write_text(text)
        return input_digests(JOB, lambda source: tmp_path / source.path)

    first = after_writing("elsewhere/rows.csv", "1")
    assert after_writing("data/.DS_Store", "view") == first
    assert after_writing("elsewhere/rows.csv", "2") != first


def test_what_0_1_hashed_with_a_hidden_file_is_still_known(tmp_path):
    (tmp_path / ".hidden").write_text("1")
    stored = fingerprint(JOB, input_digests(JOB, lambda _: tmp_path, lambda at: [at / ".hidden"]))

    assert stored != fingerprint(JOB, input_digests(JOB, lambda _: tmp_path))
    assert stored in fingerprints_in_0_1(JOB, lambda _: tmp_path)


def test_a_default_that_overrides_the_model_makes_another_job():
    def with_steps(**steps):
        job = {"model": {"builtin": "mlp"}, "dataset": {"path": "data", "preprocessing": steps}}
        return fingerprint(parse_job(job), {})

    assert with_steps(resize=8) != with_steps(resize=8, channel_order="rgb")
