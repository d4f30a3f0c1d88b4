"""A sweep that threads share, and a step in two programs, against one program on one thread."""

from dataclasses import replace

import numpy as np
import pytest

from sdr_jax import DawidSkene, HierarchicalSDR
from sdr_jax.data import encode
from sdr_jax.engine import Engine, Schedule, split_steps
from sdr_jax.engine.tuning import CPU, forced
from sdr_jax.models.hierarchical.kernel import HierarchicalKernel
from sdr_jax.models.kernel import Kernel, State
from tests.engine.test_driver import HALVING, Scripted
from tests.helpers import crowd

DATA = crowd(3000, 12, per_task=4)[0].sample(frac=0.8, random_state=0)


@pytest.fixture
def threads(monkeypatch):
    """Call it to have each step split among three threads. It returns how many each run took."""

    def use():
        taken, begin = [], split_steps.OnThreads.__init__

        def begun(runner, *arguments):
            begin(runner, *arguments)
            taken.append(len(runner.shares))

        monkeypatch.setattr(split_steps.OnThreads, "__init__", begun)
        monkeypatch.setattr(split_steps, "thread_count", lambda: 3)
        monkeypatch.setattr(Kernel, "compiles_slowly", True)
        monkeypatch.setattr(HierarchicalKernel, "compiles_slowly", True)
        return taken

    monkeypatch.setattr(HierarchicalKernel, "compiles_slowly", False)
    with forced(replace(CPU, responses_per_device=100)):
        yield use


@pytest.mark.parametrize("batches", [1, 3])
def test_threads_visit_each_task_of_a_batch_once(batches, threads):
    def responses_visited():
        engine = Engine(device="cpu", most_devices=1)
        engine.few_sweeps = True
        data, schedule = engine.place(encode(DATA)), Schedule(2 * batches, batches=batches)
        return engine.run(Scripted(1, 1), State(np.ones(9)), data, schedule).losses * len(DATA)

    expected, taken = responses_visited(), threads()
    np.testing.assert_array_equal(responses_visited(), expected)
    assert taken == [3]
    assert expected.mean() == pytest.approx(len(DATA))


def test_a_run_on_threads_stops_at_the_step_that_gains_too_little(threads):
    taken, engine = threads(), Engine(device="cpu", most_devices=1)
    data = engine.place(encode(DATA))
    solution = engine.run(Scripted(1, 1), State(HALVING), data, Schedule(20, tol=0.1))
    assert (taken, len(solution.losses), solution.converged) == ([3], 5, True)


@pytest.mark.parametrize(
    "model", [DawidSkene(n_iter=8, tol=0), HierarchicalSDR(n_schools=1)], ids=str
)
@pytest.mark.filterwarnings("ignore:The fit did not converge")
def test_a_fit_on_threads_gives_the_result_of_one(model, threads):
    expected, taken = model.set_params(device="cpu").fit(DATA).probas_, threads()
    np.testing.assert_allclose(model.fit(DATA).probas_, expected, atol=2e-3)
    assert max(taken) == 3
