"""Compiling ahead must spare the fit every compilation that it began, and change no result."""

import threading
from contextlib import nullcontext

import jax
import numpy as np
import pytest

from sdr_jax import HierarchicalSDR
from sdr_jax.engine import jit, split_steps, steps
from sdr_jax.engine.tuning import ACCELERATOR, CPU, forced
from sdr_jax.estimators.hierarchical.search import Search
from tests.engine.studies import STUDY
from tests.processes import python


def test_a_call_uses_what_was_compiled_ahead():
    threads = []

    @jit.jit()
    def double(values):
        threads.append(threading.current_thread())
        return 2 * values

    values = jax.device_put(np.arange(3.0))
    for _ in range(2):
        double.compile_ahead(jit.Effort.LEAST, nullcontext, values)
    assert double.call(jit.Effort.LEAST, values).tolist() == [0, 2, 4]
    assert len(threads) == 1
    assert threads[0] is not threading.current_thread()


def test_a_fault_in_the_background_is_raised_by_the_call():
    broken = jit.jit()(lambda values: values.reshape(7))
    broken.compile_ahead(None, nullcontext, np.zeros(3))
    with pytest.raises(TypeError, match="reshape"):
        broken(np.zeros(3))


def test_only_a_cpu_compiles_with_less_effort(monkeypatch):
    assert jit._settled(jit.Effort.LEAST, ()) is jit.Effort.LEAST or jax.default_backend() != "cpu"
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert jit._settled(jit.Effort.LEAST, ()) is jit.Effort.FULL


@pytest.mark.parametrize("tuning", [CPU, ACCELERATOR], ids=["CPU", "accelerator"])
def test_a_small_fit_calls_exactly_the_programs_that_it_began_to_compile(tuning, monkeypatch):
    begun, called = set(), set()
    ready = jit.Program.ready

    def key(program, effort, args):
        types = tuple(
            str(jax.typeof(leaf)) for leaf in jax.tree.leaves(args[len(program._static) :])
        )
        return program, program._key(effort, args), types

    def watched(program, effort, *args):
        if program in (
            steps.run_steps,
            steps.results_by_block,
            split_steps._e_step,
            split_steps._m_step,
        ):
            called.add(key(program, effort, args))
        return ready(program, effort, *args)

    monkeypatch.setattr(jit.Program, "ready", watched)
    monkeypatch.setattr(
        jit.Program,
        "compile_ahead",
        lambda one, effort, _, *args: begun.add(key(one, effort, args)),
    )
    unanimous = STUDY[:600].assign(label=lambda data: data["task"].factorize()[0] % 2)
    with forced(tuning):
        assert HierarchicalSDR(n_restarts=1).fit(unanimous).n_schools_ == 1
    assert called == begun


def test_compiling_ahead_draws_no_random_numbers(monkeypatch):
    model = HierarchicalSDR(n_schools=2, n_restarts=2)
    expected = model.fit(STUDY).probas_
    for name in ("_compile_beginning", "_compile_ending"):
        monkeypatch.setattr(Search, name, lambda *_: None)
    np.testing.assert_array_equal(model.fit(STUDY).probas_, expected)


INTERRUPTED = """
import contextlib, os, signal, time
from sdr_jax.engine.jit import jit

@jit()
def slow(value):
    time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(1)
    print("traced to the end")
    return value

slow.compile_ahead(None, contextlib.nullcontext, 0.0)
with contextlib.suppress(KeyboardInterrupt):
    slow(0.0)
"""


def test_after_ctrl_c_the_process_waits_for_its_compiler():
    assert "traced to the end" in python("-c", INTERRUPTED).stdout
