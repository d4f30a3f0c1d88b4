"""Runs in progress whose steps are one program, and the pass that gives their results."""

from collections.abc import Callable
from typing import Generic, TypeVar

import jax
import numpy as np
from jaxtyping import Array

from sdr_jax.data.arrays.blocks import Block
from sdr_jax.data.arrays.threads import map_threads
from sdr_jax.engine.jit import Context, Effort
from sdr_jax.engine.placement import Dataset, Page
from sdr_jax.engine.sharding import state_specs
from sdr_jax.engine.steps import Batches, Rule, RunState, results_by_block, run_steps
from sdr_jax.engine.tuning import Fixed
from sdr_jax.models.kernel import G, Kernel, L, Leaf, S, State, TaskResults, V

R = TypeVar("R")
T = TypeVar("T")


class Resident(Generic[G, L, V, S]):
    """Everything stays on the devices, and the host waits once for many steps."""

    def __init__(
        self,
        kernel: Kernel[G, L, V, S],
        data: Dataset,
        rule: Rule,
        state: State[G, L],
        run: RunState,
    ) -> None:
        self.kernel, self.data, self.mesh, self.status = kernel, data, data.mesh, run
        self.state = self.mesh.put(state, state_specs(state))
        self.rule, self.run = self.mesh.put((rule, run))
        self.buckets = data.buckets_for(kernel)
        self.effort = Effort.for_work(kernel.work(data.layout.cells))

    def advance(self, n_steps: int) -> np.ndarray:
        """Take so many steps, or fewer. Returns their losses, and brings `status` up to date."""
        # A loop that may end early would stop a GPU at every step, so there the host queues calls.
        fixed = self.data.tuning.fixed_loops
        parts = []
        for length in [1] * n_steps if fixed else [n_steps]:
            self.state, self.run, losses = run_steps.call(self.effort, *self._arguments(length))
            parts.append(losses)
        return self._wait_for(parts)

    def compile_ahead(self, context: Context) -> None:
        run_steps.compile_ahead(self.effort, context, *self._arguments(1))

    def snapshot(self) -> tuple[State[G, L], RunState]:
        return self.mesh.fetch(self.state), self.status

    def _arguments(self, n_steps: int) -> tuple:
        length = Fixed(n_steps) if self.data.tuning.fixed_loops else self.mesh.put(n_steps)
        return self.kernel, self.mesh, self.state, self.run, self.buckets, self.rule, length

    def _wait_for(self, losses: list[Array]) -> np.ndarray:
        before = self.status.n_steps.max()
        self.status, losses = self.mesh.fetch((self.run, losses))
        return np.concatenate(losses)[: self.status.n_steps.max() - before]


class SideBySide(Generic[G, L, V, S]):
    """Several runs on one CPU device, a thread each. To the driver they look like a vmapped one."""

    def __init__(self, runners: list[Resident[G, L, V, S]], context: Context) -> None:
        self.runners, self.context, self.data = runners, context, runners[0].data
        self.compile_ahead(context)  # once, and not in every thread

    @property
    def status(self) -> RunState:
        return stack([runner.status for runner in self.runners])

    def advance(self, n_steps: int) -> np.ndarray:
        def advance_one(runner: Resident[G, L, V, S]) -> np.ndarray:
            with self.context():
                return runner.advance(n_steps)

        each = map_threads(advance_one, self.runners)
        longest = max(map(len, each))
        return np.stack([np.pad(losses, (0, longest - len(losses))) for losses in each], 1)

    def compile_ahead(self, context: Context) -> None:
        self.runners[0].compile_ahead(context)

    def snapshot(self) -> tuple[State[G, L], RunState]:
        return stack([runner.snapshot() for runner in self.runners])


def task_results(
    kernel: TaskResults[G, L, V, R],
    state: State[G, L],
    data: Dataset,
    select: Callable[[R], R],
    batches: Batches,
) -> R:
    """[task, ...] arrays on the host. Those of one batch among several are in no order."""

    def compute(page: Page | None) -> tuple[tuple[R, Leaf], ...]:
        own = State(state.shared, page.of(state.local), page.of(state.keep)) if page else state
        buckets = data.load(page) if page else data.buckets
        effort, *arguments = _result_arguments(kernel, own, data, buckets, batches)
        found = results_by_block.call(effort, *arguments)
        return data.mesh.fetch(tuple((select(results), held) for results, held in found))

    if batches.number > 1:
        pages = data.pages_of_batch(0, batches.number) if data.pages else [None]
        picked = [_picked(*bucket) for page in pages for bucket in compute(page)]
        return jax.tree.map(lambda *parts: np.concatenate(parts), *picked)
    results = () if data.pages else tuple(one for one, _ in compute(None))
    for page in data.pages:
        part = tuple(one for one, _ in compute(page))
        results = results or tuple(map(_room_for, part, data.layout.members))
        page.write(results, part)
    return jax.tree.map(data.layout.join_tasks, *results)


def compile_results_ahead(
    kernel: TaskResults[G, L, V, R],
    state: State[G, L],
    data: Dataset,
    batches: Batches,
    context: Context,
) -> None:
    effort, *arguments = _result_arguments(kernel, state, data, data.buckets, batches)
    results_by_block.compile_ahead(effort, context, *arguments)


def stack(runs: list[T]) -> T:
    return runs[0] if len(runs) == 1 else jax.tree.map(lambda *leaves: np.stack(leaves), *runs)


def unstack(tree: T, n_runs: int) -> list[T]:
    if n_runs == 1:
        return [tree]
    return [jax.tree.map(lambda leaf, run=run: leaf[run], tree) for run in range(n_runs)]


def _result_arguments(
    kernel: TaskResults[G, L, V, R],
    state: State[G, L],
    data: Dataset,
    buckets: tuple[Block, ...],
    batches: Batches,
) -> tuple:
    mesh, effort = data.mesh, Effort.for_work(kernel.work(data.layout.cells))
    return effort, kernel, mesh, mesh.put(state, state_specs(state)), buckets, mesh.put(batches)


def _picked(results: R, held: np.ndarray) -> R:
    return jax.tree.map(lambda leaf: np.moveaxis(leaf, -1, 1)[held], results)


def _room_for(tree: R, blocks: np.ndarray) -> R:
    return jax.tree.map(lambda leaf: np.zeros((len(blocks), *leaf.shape[1:]), leaf.dtype), tree)
