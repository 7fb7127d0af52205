import pytest

from tests.support.fuzzing import TARGETS, outcome, try_case, write_samples


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    write_samples(folder := tmp_path_factory.mktemp("samples"))
    return folder


def test_the_undamaged_files_work(samples, monkeypatch, tmp_path):
    monkeypatch.chdir(samples)
    for name, (_, commands) in TARGETS.items():
        status, errors = outcome(name, commands[0].replace("out/", f"{tmp_path}/"))
        assert status == 0, f"{name}: {errors}"


def test_damaged_files_give_a_result_or_a_message_and_leave_nothing_behind(samples, monkeypatch):
    monkeypatch.chdir(samples)
    statuses, problems = zip(*map(try_case, range(8 * len(TARGETS))), strict=True)
    assert list(filter(None, problems)) == []
    assert {0, 2} <= set(statuses)
