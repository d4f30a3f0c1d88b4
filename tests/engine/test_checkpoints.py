import errno
import os
import signal

import numpy as np
import pytest
from filelock import FileLock

import sdr_jax
from sdr_jax import FitError, InputError
from sdr_jax.engine import checkpoints, devices, driver, runners
from tests.engine.studies import STUDY, alone, flags, saved_steps, unfitted
from tests.helpers import assert_same_results, requires_cpu
from tests.processes import python

pytestmark = requires_cpu


@pytest.fixture
def steps_taken(monkeypatch):
    taken, wait_for = [], runners.Resident._wait_for

    def counted(runner, queued):
        first, losses = int(runner.status.n_steps), wait_for(runner, queued)
        taken.extend(range(first, first + len(losses)))
        return losses

    monkeypatch.setattr(runners.Resident, "_wait_for", counted)
    return taken


@pytest.fixture
def disk_fills(monkeypatch):
    """Every step writes a checkpoint, and the disk is full at the sixth file."""
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
    monkeypatch.setattr(driver, "_CHUNK_SECONDS", 0)
    files = []

    def fsync(file):
        files.append(file)
        if len(files) == 6:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)


def interrupted(name, folder, stop, status):
    STUDY.to_parquet(folder / "study.parquet")
    command = ["fit", folder / "study.parquet", "--out", folder / "out", *flags(name)]
    command += ["--checkpoint", folder / "saved"]
    result = python("-m", "tests.engine.command", *command, status=status, STOP=stop)
    assert not (folder / "out").exists()
    return result


@pytest.mark.parametrize("name", ["hierarchical-sdr", "dawid-skene"])
def test_a_killed_fit_resumes_to_the_unbroken_result(name, tmp_path, steps_taken):
    unbroken = unfitted(name, checkpoint=tmp_path / "whole").fit(STUDY)
    assert_same_results(unbroken, alone(name))
    whole = saved_steps(tmp_path / "whole")
    stage = max(len(whole) - 1, 2)  # with schools, one that samples them
    interrupted(name, tmp_path, f"SIGKILL {stage} 5", -signal.SIGKILL)
    done = saved_steps(tmp_path / "saved")
    assert max(done.items()) == (stage, 4)

    steps_taken.clear()
    assert_same_results(unfitted(name, checkpoint=tmp_path / "saved").fit(STUDY), unbroken)
    assert len(steps_taken) == sum(whole.values()) - sum(done.values())


def test_ctrl_c_saves_the_step_in_hand_and_says_how_to_go_on(tmp_path, steps_taken):
    unbroken = alone("dawid-skene")
    result = interrupted("dawid-skene", tmp_path, "SIGINT 2 5", 130)
    assert result.stderr.strip() == f"The same command resumes from {tmp_path / 'saved'}."
    steps_taken.clear()
    assert_same_results(unfitted("dawid-skene", checkpoint=tmp_path / "saved").fit(STUDY), unbroken)
    assert steps_taken == list(range(6, 20))


def test_a_signal_writes_a_checkpoint_before_one_is_due(tmp_path, monkeypatch, request):
    advance = runners.Resident.advance

    def signalled(runner, n_steps):
        signal.raise_signal(signal.SIGTERM)
        return advance(runner, n_steps)

    heard = []
    previous = signal.signal(signal.SIGTERM, lambda *_: heard.append(saved_steps(tmp_path)))
    request.addfinalizer(lambda: signal.signal(signal.SIGTERM, previous))
    monkeypatch.setattr(runners.Resident, "advance", signalled)
    with pytest.raises(KeyboardInterrupt):
        unfitted("glad", checkpoint=tmp_path).fit(STUDY)
    assert heard == [{1: 1}]


@pytest.mark.parametrize("streams", [False, True])
def test_a_full_disk_keeps_the_last_checkpoint(streams, tmp_path, monkeypatch, disk_fills):
    unbroken = alone("glad")
    if streams:
        monkeypatch.setattr(devices, "room_on", lambda device: 1)
        unbroken = unfitted("glad").fit(STUDY)
    with pytest.raises(FitError, match=r"Cannot write a checkpoint .* No space left .* intact"):
        unfitted("glad", checkpoint=tmp_path).fit(STUDY)
    assert sorted(set(os.listdir(tmp_path)) - {"fit-0.lock"}) == [
        "fit-0.json",
        "stage-1-step-4-process-0.npz",
    ]
    assert_same_results(unfitted("glad", checkpoint=tmp_path).fit(STUDY), unbroken)


@pytest.fixture
def saved(tmp_path):
    unfitted("dawid-skene", checkpoint=tmp_path).fit(STUDY)
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("differs", "model", "data", "gold"),
    [
        ("data", unfitted("dawid-skene"), STUDY.assign(label=np.roll(STUDY["label"], 1)), None),
        ("data", unfitted("dawid-skene"), STUDY.assign(worker=STUDY["worker"] + 1), None),
        ("gold answers", unfitted("dawid-skene"), STUDY, {0: 1}),
        ("n_iter", unfitted("dawid-skene", n_iter=21), STUDY, None),
        ("random_state", unfitted("dawid-skene", random_state=1), STUDY, None),
        ("model", sdr_jax.OneCoinDawidSkene(n_iter=20, tol=-np.inf), STUDY, None),
    ],
)
def test_another_fits_checkpoint_is_refused_and_left_alone(saved, differs, model, data, gold):
    before = contents(saved)
    with pytest.raises(InputError, match=f"another fit: it differs in {differs}[.,]"):
        model.set_params(checkpoint=saved).fit(data, true_labels=gold)
    assert contents(saved) == before


def test_the_same_fit_spelled_differently_resumes(saved, steps_taken):
    (saved / ".writing-left-by-a-kill").mkdir()
    model = unfitted("dawid-skene", checkpoint=str(saved), n_iter=np.int64(20), device="cpu")
    model.fit(STUDY.sample(frac=1, random_state=0))
    assert not steps_taken
    assert not list(saved.glob(".*"))


def test_settings_keyed_by_ids_are_part_of_the_fit(tmp_path):
    model = unfitted("glad", checkpoint=tmp_path, alphas_priors_mean={np.int64(0): 2.0}).fit(STUDY)
    with pytest.raises(InputError, match="differs in alphas_priors_mean"):
        model.set_params(alphas_priors_mean={np.int64(0): 3.0}).fit(STUDY)


def test_a_users_file_and_a_running_fits_folder_are_left_alone(tmp_path):
    (tmp_path / "fit-0.json").write_text('{"mine": 1}')
    with pytest.raises(InputError, match=r"would overwrite .*fit-0\.json"):
        unfitted("glad", checkpoint=tmp_path).fit(STUDY)
    with FileLock(tmp_path / "fit-0.lock"), pytest.raises(InputError, match="Another fit is using"):
        unfitted("glad", checkpoint=tmp_path).fit(STUDY)
    assert (tmp_path / "fit-0.json").read_text() == '{"mine": 1}'


def test_a_folder_without_progress_takes_any_fit(tmp_path):
    sdr_jax.MajorityVote(checkpoint=tmp_path).fit(STUDY)
    assert_same_results(unfitted("glad", checkpoint=tmp_path).fit(STUDY), alone("glad"))


@pytest.mark.parametrize("pattern", ["fit-0.json", "stage-2-*"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:70] + b"\xff" + data[71:]],
)
def test_a_damaged_checkpoint_is_named(saved, pattern, damage):
    [path] = saved.glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"{path.name} is damaged"):
        unfitted("dawid-skene", checkpoint=saved).fit(STUDY)


def test_a_checkpoint_needs_a_seed_and_a_folder(tmp_path):
    with pytest.raises(InputError, match="fixed random_state"):
        unfitted("glad", checkpoint=tmp_path, random_state=None).fit(STUDY)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write to"):
        unfitted("glad", checkpoint=tmp_path / "file").fit(STUDY)
    with pytest.raises(InputError, match="checkpoint must be a folder"):
        unfitted("glad", checkpoint=True).fit(STUDY)
