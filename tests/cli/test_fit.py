import errno
import io
import json
import os
import re
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command

import sdr_jax
from benchmarks.crowds import judge_panel
from sdr_jax.cli import app, main, runtime
from sdr_jax.notices import on_command_line
from tests.helpers import crowd
from tests.processes import python

command = import_module("sdr_jax.cli.fit")  # as an attribute, that name is the function
DATA, TRUTH = crowd()
VOTE = ("--model", "majority-vote")
SHARED = ("--processes", "2", "--process", "0")


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs the command in a folder with answers.csv. Returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "cache_compiled_code", lambda: None)  # it sets JAX for good
    # Drawing the report is most of a small run. The tests that use `home` draw a real one.
    monkeypatch.setattr("sdr_jax.cli.outputs.report_bytes", lambda model, **_: repr(model).encode())
    monkeypatch.setattr("jax.distributed.initialize", lambda *_, **__: pytest.fail("joined"))
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    DATA.to_csv("answers.csv", index=False)

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(list(arguments))
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def fit(run):
    def fit(*arguments):
        status, stdout, stderr = run("fit", "--out", "out", *arguments)
        assert status == 0, stderr
        model = sdr_jax.load("out/model.sdr")
        with on_command_line():
            summary = model.summary().splitlines()
        assert stdout.splitlines() == [line for line in summary if not line.startswith("Note: ")]
        return model

    return fit


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def in_a_new_process(home, *arguments):
    """As a user runs it, with the cache of compiled code in their own folder."""
    unset = (
        "XDG_CACHE_HOME",
        "JAX_COMPILATION_CACHE_DIR",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS",
    )
    variables = dict.fromkeys(unset) | {"HOME": home, "PORTS": home / "ports"}
    python("-m", "tests.engine.command", "fit", *arguments, **variables)
    return set(home.glob("**/sdr-jax/compiled/*"))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The folder of a user who has fitted the example."""
    home = tmp_path_factory.mktemp("home")
    in_a_new_process(home, "--example", "--out", home / "out")
    return home


def test_the_example_gives_every_output(home):
    model, files = sdr_jax.load(home / "out/model.sdr"), contents(home / "out")
    assert {name for name in files if not name.startswith(".")} == {
        "shares.csv",
        "tasks.csv",
        "workers.csv",
        "summary.json",
        "model.sdr",
        "report.html",
    }
    tasks, facts = pd.read_csv(home / "out/tasks.csv"), json.loads(files["summary.json"])
    assert tasks[["task", "label", "difficulty", "subjectivity"]].notna().all(axis=None)
    assert list(tasks["label"]) == list(model.labels_)
    assert list(pd.read_csv(home / "out/workers.csv")["school"]) == list(model.workers_["school"])
    assert (facts["model"], facts["n_responses"]) == ("hierarchical-sdr", 3000)
    with on_command_line():  # loading words the notices for their reader
        assert facts["summary"] == sdr_jax.load(home / "out" / "model.sdr").summary().splitlines()


def test_parquet_is_exact_and_csv_is_safe_in_a_spreadsheet(fit):
    DATA.replace({"t000": "007", "t001": "=1+1"}).to_csv("answers.csv", index=False)
    model = fit("answers.csv", *VOTE, "--output-format", "parquet")
    for name, table in (("tasks", model.tasks_), ("workers", model.workers_)):
        pd.testing.assert_frame_equal(pd.read_parquet(f"out/{name}.parquet"), table.reset_index())
    fit("answers.csv", *VOTE)
    assert {"007", "'=1+1"} <= set(pd.read_csv("out/tasks.csv")["task"])


def test_a_folder_of_parquet_files_is_one_data_set(fit):
    os.mkdir("parts")
    for label, part in DATA.groupby("label"):
        part.to_parquet(f"parts/{label}.parquet")
    pd.testing.assert_frame_equal(fit("parts", *VOTE).tasks_, fit("answers.csv", *VOTE).tasks_)


def test_settings_reach_the_model_and_notices_go_to_stderr(run):
    pd.concat([DATA, DATA[:1].assign(label="")]).to_csv("answers.csv", index=False)
    settings = ["--set=n-iter=3", "--set=tol=-inf", "--set=initial_error_strategy=assign"]
    arguments = ["answers.csv", "--out=out", "--model=DawidSkene", "--seed=7", *settings]
    status, _, stderr = run("fit", *arguments, "--set=progress=false")
    model = sdr_jax.load("out/model.sdr")
    assert (status, len(model.loss_history_), model.random_state) == (0, 3, 7)
    assert (model.initial_error_strategy, model.progress) == ("assign", False)
    assert stderr == "Left out 1 row with no label.\n"


@pytest.mark.parametrize("name", [["fit", "--out=out"], ["compare"], ["inspect"]])
def test_a_notice_is_printed_once(run, name):
    pd.concat([DATA, DATA[:1]]).to_csv("answers.csv", index=False)
    pd.concat([TRUTH[:5], pd.Series({"lost": "cat"})]).rename_axis("task").to_csv("gold.csv")
    fitting = [] if name == ["inspect"] else [*VOTE, "--gold=gold.csv"]
    status, *printed = run(*name, "answers.csv", *fitting)
    assert status == 0
    assert "".join(printed).count("Left out 1 repeat") == 1
    assert "".join(printed).count("5 of 6 gold answers") == bool(fitting)


def test_gold_answers_fix_their_tasks(fit):
    against_the_vote = TRUTH[:5].map({"bird": "cat", "cat": "dog", "dog": "bird"}).rename("gold")
    against_the_vote.to_csv("gold.csv")
    model = fit("answers.csv", "--model", "dawid-skene", "--gold", "gold.csv")
    assert list(model.labels_[:5]) == list(against_the_vote)
    assert model.tasks_["has_gold"].sum() == 5


def test_the_encoding_covers_the_gold_file(fit):
    DATA.replace("cat", "café").to_csv("answers.csv", index=False, encoding="cp1252")
    pd.DataFrame({"task": ["t000"], "gold": ["café"]}).to_csv(
        "gold.csv", index=False, encoding="cp1252"
    )
    assert (
        fit("answers.csv", *VOTE, "--gold=gold.csv", "--encoding=cp1252").labels_["t000"] == "café"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "files to fit, or --example"),
        (("answers.csv", "--example"), "files to fit, or --example"),
        (("none.csv",), "Cannot read none.csv"),
        (("empty.csv",), "empty.csv"),
        (("two-columns.csv",), "label"),
        (("folder",), "no Parquet files"),
        (("answers.csv", "--label", "verdict"), "verdict"),
        (("answers.csv", "--model", "oracle"), "no model 'oracle'"),
        (("answers.csv", "--set", "speed=9"), "--set takes NAME=VALUE"),
        (("answers.csv", "--set", "n_iter"), "--set takes NAME=VALUE"),
        (("none.csv", "--set", "n_iter={[]: 1}"), "n_iter must be a whole number"),
        (("answers.csv", "--seed", "-1"), "--seed must be"),
        (("answers.csv", "--device", "quantum"), "not available"),
        (("answers.csv", "--gold", "none.csv"), "Cannot read none.csv"),
        (("answers.csv", "--checkpoint", "answers.csv"), "Cannot write to"),
        (("answers.csv", "--out", "answers.csv/out"), "not a writable folder"),
        (("out/tasks.csv",), "would overwrite out/tasks.csv"),
        (("answers.csv", "--gold", "out/tasks.csv"), "would overwrite out/tasks.csv"),
        (("answers.csv", "--processes", "2"), "together"),
        (("answers.csv", "--slurm"), "srun"),
        (("answers.csv", "--coordinator", "127.0.0.1", *SHARED), "HOST:PORT"),
        (("answers.csv", "--coordinator", "127.0.0.1:70000", *SHARED), "HOST:PORT"),
        (("answers.csv", "--coordinator", "127.0.0.1:9", *SHARED, "--process=2"), "less than"),
        (("answers.csv", "--coordinator", "127.0.0.1:9", *SHARED, "--set=device=cpu"), "--device"),
    ],
)
def test_bad_input_is_one_message_and_changes_nothing(run, tmp_path, arguments, message):
    (tmp_path / "empty.csv").touch()
    DATA[["task", "worker"]].to_csv("two-columns.csv", index=False)
    os.mkdir("folder")
    os.mkdir("out")
    DATA.to_csv("out/tasks.csv" if "overwrite" in message else "out/mine.csv", index=False)
    before = contents(tmp_path / "out")
    status, stdout, stderr = run("fit", "--out", "out", *arguments)
    assert (status, stdout) == (2, "")
    assert stderr.startswith("Error: ")
    assert stderr.count("\n") == 1
    assert message in stderr
    assert contents(tmp_path / "out") == before


def test_a_failed_fit_or_a_full_disk_leaves_earlier_results(fit, run, tmp_path, monkeypatch):
    fit("answers.csv", *VOTE)
    before, files = contents(tmp_path / "out"), []
    diverging = ["--model=sdr", "--set=n_preferences=1", "--set=learning_rate=1e30"]
    status, _, stderr = run("fit", "answers.csv", "--out=out", *diverging)
    assert (status, stderr[:25]) == (1, "Error: The fit broke down")

    def fsync(file):
        files.append(file)
        if len(files) == 4:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    status, _, stderr = run("fit", "answers.csv", "--out=out", "--model=dawid-skene")
    assert status == 2
    assert "No space left" in stderr
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("name", ["", *get_command(app).commands])
def test_help_shows_an_example_and_every_flag_but_no_python_type(run, name):
    status, stdout, _ = run(*name.split(), "--help")
    assert status == 0
    assert f"Example: sdr-jax {name}" in " ".join(stdout.split())
    assert not re.findall(r"<.*?>|[{}]|list\[|(?<!=)VALUE", stdout)
    group = get_command(app)
    for parameter in group.commands.get(name, group).params:
        assert all(flag in stdout for flag in parameter.opts if flag.startswith("--"))


def test_no_arguments_show_the_commands(run):
    _, *printed = run()
    assert all(name in "".join(printed) for name in get_command(app).commands)


def test_help_imports_nothing_heavy():
    result = python("-X", "importtime", "-m", "sdr_jax", "fit", "--help")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "Example" in result.stdout
    assert "typer" in imported
    assert not imported & {"jax", "sklearn", "pandas"}


def test_an_ordinary_run_listens_on_no_port(home):
    assert json.loads((home / "ports").read_text()) == []


def test_a_second_run_on_similar_data_compiles_no_sweep(home):
    compiled, data = set(home.glob("**/sdr-jax/compiled/*")), pd.read_csv(command._EXAMPLE)
    assert any("_e_step" in path.name for path in compiled)
    fewer = data[data["task"].isin(data["task"].unique()[15:])]
    fewer[fewer["worker"] != data["worker"][0]].to_csv(home / "fewer.csv", index=False)
    new = in_a_new_process(home, home / "fewer.csv", "--out", home / "second") - compiled
    # Only data with some sign of a further school has that school's results computed.
    assert [path.name.split("-")[0] for path in new] in ([], ["jit_results_by_block"])


@pytest.mark.skipif(sys.platform != "linux", reason="cores are counted in another way")
def test_only_a_large_fit_makes_each_core_a_device(monkeypatch):
    updates = []
    monkeypatch.delenv("JAX_NUM_CPU_DEVICES", raising=False)
    monkeypatch.setattr("jax.config.update", lambda *update: updates.append(update))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})
    runtime.use_all_cores(1000)
    runtime.use_all_cores(10**7)
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "1")
    runtime.use_all_cores(10**7)
    assert updates == [("jax_num_cpu_devices", 3)]


def test_no_cache_is_kept_where_none_can_be_written(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.setattr("jax.config.update", lambda *update: pytest.fail(f"set {update}"))
    runtime.cache_compiled_code()


def test_a_gold_column_is_used_only_when_named(fit, caplog):
    DATA.assign(truth=DATA["task"].map(TRUTH[:10])).to_csv("gold.csv", index=False)
    assert "has_gold" not in fit("gold.csv", *VOTE).tasks_
    assert "give --gold-column" in caplog.text
    assert fit("gold.csv", *VOTE, "--gold-column", "truth").tasks_["has_gold"].sum() == 10


def test_column_flags_reach_the_gold_file(fit):
    DATA.rename(columns={"task": "pic"}).to_csv("pics.csv", index=False)
    gold = TRUTH[:10].rename_axis("pic").rename("known").to_frame().assign(by="me")
    gold.to_csv("known.csv")
    flags = ("--task", "pic", "--gold", "known.csv", "--gold-column", "known")
    assert fit("pics.csv", *VOTE, *flags).tasks_["has_gold"].sum() == 10


def test_a_scale_of_opinions_with_groups(fit, caplog):
    workers = DATA["worker"].unique()
    shifts = pd.DataFrame({"Worker": workers, "group": ["Day", "Night"] * (len(workers) // 2)})
    shifts.to_csv("shifts.csv", index=False, sep=";")
    flags = ["--ordered", "Dog, cat,bird", "--opinions", "--set", "n_schools=1"]
    model = fit("answers.csv", *flags, "--groups", "shifts.csv", "--school", "group:night")
    assert model.opinions
    assert model.school == ("group", "night")
    shares = pd.read_csv("out/shares.csv", index_col="task")
    assert list(shares) == ["dog", "cat", "bird"]
    assert shares.to_numpy() == pytest.approx(model.shares_.to_numpy(), abs=1e-4)
    assert set(pd.read_csv("out/group_shares.csv")["group"]) == {"Day", "Night"}
    fit("answers.csv", *VOTE)
    assert "Removed the earlier fit's shares.csv, group_shares.csv from out" in caplog.text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--school", "day"), "--school takes largest, expert, group:NAME or worker:ID"),
        (("--ordered", "cat,dog"), "ordered lacks the labels 'bird'"),
        (("--opinions", *VOTE), "--opinions needs the model"),
    ],
)
def test_bad_flags_for_opinions_are_refused(run, flags, message):
    status, _, stderr = run("fit", "answers.csv", "--out", "out", *flags)
    assert status != 0
    assert message in " ".join(stderr.split())


def test_a_panel_goes_from_judgments_to_win_rates(fit, run):
    data, truth = judge_panel()
    person = pd.DataFrame({"task": range(60), "worker": "the expert", "label": truth[:60]})
    pd.concat([data, person]).to_csv("judgments.csv", index=False)
    model = fit("judgments.csv", "--correlated", "--reference", "the expert")
    assert model.correlated_
    assert model.tasks_["has_gold"].sum() == 60
    systems = data.assign(System=np.where(data["task"] % 2, "New", "old"))
    systems.loc[systems["task"] == 1, "System"] = "new "
    systems.to_csv("systems.csv", index=False, sep=";")
    _, stdout, _ = run(
        "prevalence", "out", "--by", "systems.csv", "--column", "system", "--level", "0.9"
    )
    printed = pd.read_csv(io.StringIO(stdout), index_col=["System", "label"])
    expected = model.prevalence(0.9, by={task: ["old", "New"][task % 2] for task in range(400)})
    assert printed.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-4)


def test_a_round_of_labelling(fit, run):
    turn = DATA.groupby("task").cumcount()
    DATA[turn < 2].assign(text="=" + DATA["task"]).to_csv("first.csv", index=False)
    pd.get_dummies(TRUTH).astype(int).to_csv("features.csv")
    DATA.to_csv("open.csv", index=False, sep=";")
    pd.DataFrame({"Worker": ["w10", "w11"], "Cap": [3, 9]}).to_csv("staff.csv", index=False)
    assert hasattr(
        fit("first.csv", "--set", "n_schools=1", "--features", "features.csv"), "classifier_"
    )
    fit("first.csv", "--set", "n_schools=1")
    status, stdout, _ = run(
        "suggest", "out", "--budget", "20", "--available", "open.csv", "--workers", "staff.csv"
    )
    picks = pd.read_csv("out/suggestions.csv")
    assert (status, picks["worker"].value_counts().to_dict()) == (0, {"w11": 9, "w10": 3})
    assert (picks["text"] == "'=" + picks["task"]).all()
    assert re.search(r"^ +80 +12 +about \d+ \(-?\d+ to \d+\)$", stdout, re.MULTILINE)
    DATA.merge(picks[["task", "worker"]]).to_csv("second.csv", index=False)
    for _ in range(2):
        assert run("update", "out", "second.csv")[0] == 0
        assert pd.read_csv("out/tasks.csv")["n_answers"].sum() == 252
    fit("answers.csv", *VOTE)
    assert (
        "update needs a fit of the model hierarchical-sdr" in run("update", "out", "second.csv")[2]
    )
