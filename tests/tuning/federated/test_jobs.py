import pytest

from prunery.spec.progress import Round
from tests.trainer.hosting import Killed, Recorder, write_task


def test_a_killed_federated_job_resumes_to_the_same_model_with_other_workers(tmp_path):
    def job(threads):
        return task | {
            "model": {"builtin": "mlp", "hidden": [16]},
            "compression": {"algorithm": "none"},
            "training": {
                "epochs": 3,
                "threads": threads,
                "federated": {"clients": 8, "fraction": 0.5, "partition": "shards"},
            },
        }

    task = write_task(tmp_path, sizes=(400, 200, 100))
    unbroken = Recorder(tmp_path / "unbroken")
    expected = unbroken.run(job(threads=1))
    assert [len(row.clients) for row in expected.rounds] == [4] * 6
    weights = 6 * 16 + 16 + 16 * 4 + 4
    assert expected.traffic.total_bytes == 6 * 4 * 2 * 4 * weights

    third_round = unbroken.events.index(unbroken.of(Round)[2]) + 1
    with pytest.raises(Killed):
        Recorder(tmp_path / "broken", kill_at=third_round).run(job(threads=2))
    resumed = Recorder(tmp_path / "broken")
    assert resumed.run(job(threads=2)).rounds == expected.rounds
    assert [row.index for row in resumed.of(Round)] == [2, 3, 4, 5]
    delivered = [(host.out / "model.bin").read_bytes() for host in (unbroken, resumed)]
    assert delivered[0] == delivered[1]
