"""Runs whose E-step and M-step are programs of their own, so that a sweep can go in parts."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from sdr_jax.data.arrays.blocks import Block
from sdr_jax.data.arrays.threads import map_threads, thread_count
from sdr_jax.engine.jit import Context, jit
from sdr_jax.engine.placement import Dataset, Page
from sdr_jax.engine.runners import Resident
from sdr_jax.engine.sharding import COPIED, DeviceMesh, by_task, state_specs
from sdr_jax.engine.steps import Batches, Rule, RunState
from sdr_jax.models.kernel import G, Kernel, L, S, State, V, sweep

R = TypeVar("R")


class OnThreads(Resident[G, L, V, S]):
    """For one CPU device, on which the two programs compile side by side.

    On large data, threads each sweep a share of the tasks. `n_runs` such runs share the cores.
    """

    def __init__(
        self,
        kernel: Kernel[G, L, V, S],
        data: Dataset,
        rule: Rule,
        state: State[G, L],
        run: RunState,
        context: Context,
        n_runs: int,
    ) -> None:
        super().__init__(kernel, data, rule, state, run)
        self.context, self.may_converge = context, rule.tolerance > -np.inf
        # Each thread makes its own tables, so it must have more responses than those have rows.
        least = max(data.tuning.responses_per_device, 4 * data.worker_votes.size)
        n_threads = min(thread_count() // n_runs, data.n_responses // rule.batches.number // least)
        shares = [rule.batches._replace(share=(at, n_threads)) for at in range(n_threads)]
        self.shares = self.mesh.put(shares or [rule.batches])

    def advance(self, n_steps: int) -> np.ndarray:
        if not self.may_converge:
            return self._wait_for([self._step() for _ in range(n_steps)])
        losses = np.zeros(0)
        while len(losses) < n_steps and not self.status.converged:
            losses = np.append(losses, self._wait_for([self._step()]))
        return losses

    def compile_ahead(self, context: Context) -> None:
        _m_step.compile_ahead(self.effort, context, *self._to_update(self._no_statistics))
        _e_step.compile_ahead(self.effort, context, *self._to_sweep(self.shares[0]))

    @cached_property
    def _programs(self) -> tuple[Callable, Callable]:
        """Kept, since looking them up takes longer than a small step does."""
        self.compile_ahead(self.context)
        e_step = _e_step.ready(self.effort, *self._to_sweep(self.shares[0]))
        return e_step, _m_step.ready(self.effort, *self._to_update(self._no_statistics))

    @cached_property
    def _no_statistics(self) -> S:
        shapes = _statistics.eval_shape(self.kernel, self.state.shared)
        return self.mesh.put(jax.tree.map(lambda one: np.zeros(one.shape, one.dtype), shapes))

    def _step(self) -> Array:
        e_step, m_step = self._programs

        def sweep_and_wait(share: Batches) -> S:
            with self.context():
                return self.mesh.fetch(e_step(*self._to_sweep(share))[0])

        if len(self.shares) == 1:
            stats, _ = e_step(*self._to_sweep(self.shares[0]))
        else:
            each = map_threads(sweep_and_wait, self.shares)
            stats = self.mesh.put(jax.tree.map(lambda *parts: sum(parts), *each))
        shared, self.run, loss = m_step(*self._to_update(stats))
        self.state = self.state._replace(shared=shared)
        return loss

    def _to_sweep(self, share: Batches) -> tuple:
        return self.kernel, self.mesh, self.state, self.buckets, self.run, share

    def _to_update(self, stats: S) -> tuple:
        return self.kernel, self.state.shared, stats, self.run, self.rule


class Streamed(Resident[G, L, V, S]):
    """Blocks and local variables stay on the host, and pass through a page at a time."""

    def __init__(
        self,
        kernel: Kernel[G, L, V, S],
        data: Dataset,
        rule: Rule,
        state: State[G, L],
        run: RunState,
    ) -> None:
        super().__init__(kernel, data, rule, State(state.shared), run)
        self.local, self.keep = jax.tree.map(np.array, state.local), state.keep
        self.batches = int(rule.batches.number)

    def advance(self, n_steps: int) -> np.ndarray:
        sums: list[S] = []
        # One page ahead: the next crosses while this one is computed, and no more can queue up.
        for page, stats, local in _one_ahead(self._launch_pages()):
            sums = [jax.block_until_ready(_add(sums[0], stats) if sums else stats)]
            if self.local:
                page.write(self.local, self.mesh.fetch(local))
        shared, self.run, loss = _m_step(
            self.kernel, self.state.shared, sums[0], self.run, self.rule
        )
        self.state = State(shared)
        return self._wait_for([loss])

    def snapshot(self) -> tuple[State[G, L], RunState]:
        state, status = super().snapshot()
        return State(state.shared, self.local, self.keep), status

    def _launch_pages(self) -> Iterator[tuple[Page, S, tuple[L, ...] | None]]:
        for page in self.data.pages_of_batch(int(self.status.n_steps), self.batches):
            own = page.of(self.local), page.of(self.keep)
            state = State(self.state.shared, *self.mesh.put(own, by_task(own)))
            buckets = self.data.load(page)
            batches = self.rule.batches
            yield page, *_e_step(self.kernel, self.mesh, state, buckets, self.run, batches)


def _one_ahead(items: Iterator[R]) -> Iterator[R]:
    """Each item, once the next has been made too."""
    item = next(items)
    for following in items:
        yield item
        item = following
    yield item


@partial(jax.jit, static_argnums=0)
def _statistics(kernel: Kernel[G, L, V, S], shared: G) -> S:
    return kernel.zero_statistics(kernel.prepare(shared))


@jit()
def _add(stats: S, more: S) -> S:
    return jax.tree.map(jnp.add, stats, more)


@jit(static_argnums=(0, 1))
def _e_step(
    kernel: Kernel[G, L, V, S],
    mesh: DeviceMesh,
    state: State[G, L],
    buckets: tuple[Block, ...],
    run: RunState,
    batches: Batches,
) -> tuple[S, tuple[L, ...] | None]:
    def on_device(
        state: State[G, L], buckets: tuple[Block, ...], run: RunState, batches: Batches
    ) -> tuple[S, tuple[L, ...] | None]:
        view, step = kernel.prepare(state.shared), run.step(run.n_steps)
        batch = batches.of_step(step.number, buckets)
        stats, local = sweep(kernel.e_step, view, kernel.zero_statistics(view), state, batch, step)
        return mesh.add_up(stats), local

    specs = state_specs(state)
    in_specs = specs, by_task(buckets), COPIED, COPIED
    spread = mesh.spread(on_device, in_specs, (COPIED, specs.local))
    return spread(state, buckets, run, batches)


@jit(static_argnums=(0,))
def _m_step(
    kernel: Kernel[G, L, V, S], shared: G, stats: S, run: RunState, rule: Rule
) -> tuple[G, RunState, Array]:
    stats = jax.tree.map(lambda total: total * rule.batches.number, stats)
    shared, loss = kernel.m_step(shared, stats, run.step(run.n_steps))
    return shared, run.observe(kernel.stopping_loss(shared, loss), rule), loss[None]
