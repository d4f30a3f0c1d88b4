"""The compiled part of a fit: steps with their convergence test, and the pass for results.

Data, priors and schedule are all arguments, so only a new kernel or new shapes compile again.
"""

from functools import partial
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from sdr_jax.data.arrays.blocks import NO_RANK, RANKS, Block
from sdr_jax.engine.jit import jit
from sdr_jax.engine.sharding import COPIED, DeviceMesh, by_task, state_specs
from sdr_jax.engine.tuning import Fixed
from sdr_jax.models.batch import Batch, put_block
from sdr_jax.models.indexing import label_rows
from sdr_jax.models.kernel import G, Kernel, L, S, State, Step, TaskResults, V, with_locals
from sdr_jax.models.random import Key, fold

R = TypeVar("R")

MAX_CHUNK = 256  # steps in one compiled call


class Batches(NamedTuple):
    """The tasks, divided by rank into mini-batches that steps visit in turn."""

    number: int
    sizes: tuple[Fixed, ...] | None = None  # see `Batch`
    share: tuple[int, int] = (0, 1)  # of each batch, a thread takes this part of so many

    def of_step(self, step: Array, buckets: tuple[Block, ...]) -> Batch:
        if isinstance(self.number, Fixed) and self.number == 1:
            return Batch(buckets)
        turn, size, (part, n_parts) = step % self.number, RANKS // self.number, self.share
        low = turn * size + part * (size // n_parts)
        end = jnp.where(turn == self.number - 1, NO_RANK, (turn + 1) * size)
        high = jnp.where(part == n_parts - 1, end, low + size // n_parts)
        return Batch(buckets, (low, high), self.sizes)


class Rule(NamedTuple):
    """A `Schedule` as arrays, with the tolerance in units of the whole loss."""

    tolerance: Float[Array, ""]
    window: Int[Array, ""]
    min_steps: Int[Array, ""]
    batches: Batches


class RunState(NamedTuple):
    """A run's random key, and what its convergence test remembers."""

    key: Key
    n_steps: Int[Array, ""]
    previous: Float[Array, ""]  # mean loss over the last whole window
    current: Float[Array, ""]  # the same for this window, so far
    converged: Bool[Array, ""]

    @classmethod
    def start(cls, key: np.ndarray) -> "RunState":
        return cls._make([key, 0, np.inf, 0.0, False])

    def step(self, number: Array) -> Step:
        return Step(number, fold(self.key, number))

    def observe(self, loss: Array, rule: Rule) -> "RunState":
        """A run has converged once a window's mean loss gains less than the tolerance."""
        n_steps, current = self.n_steps + 1, self.current + loss / rule.window
        ends = n_steps % rule.window == 0
        converged = ends & (n_steps >= rule.min_steps) & (self.previous - current < rule.tolerance)
        previous = jnp.where(ends, current, self.previous)
        return RunState(self.key, n_steps, previous, jnp.where(ends, 0, current), converged)


class Chunk(NamedTuple, Generic[G, L]):
    state: State[G, L]
    run: RunState
    losses: Float[Array, "step *run"]


@jit(static_argnums=(0, 1), donate_argnums=(2,))
def run_steps(
    kernel: Kernel[G, L, V, S],
    mesh: DeviceMesh,
    state: State[G, L],
    run: RunState,
    buckets: tuple[Block, ...],
    rule: Rule,
    n_steps: int,
) -> Chunk[G, L]:
    """Take so many steps of one run, or of several under a vmap."""
    specs = state_specs(state)
    take_steps = mesh.spread(
        partial(_take_steps, kernel, mesh),
        (specs, COPIED, by_task(buckets), COPIED, COPIED),
        Chunk._make([specs, COPIED, COPIED]),
    )
    return take_steps(state, run, buckets, rule, n_steps)


def _take_steps(
    kernel: Kernel[G, L, V, S],
    mesh: DeviceMesh,
    state: State[G, L],
    run: RunState,
    buckets: tuple[Block, ...],
    rule: Rule,
    n_steps: int,
) -> Chunk[G, L]:
    """A run that has converged stays as it is, however long the others, or the host, go on."""
    fixed, vmapped, first = isinstance(n_steps, Fixed), run.converged.ndim > 0, run.n_steps.max()

    def combine(stats: S) -> S:
        return jax.tree.map(lambda total: total * rule.batches.number, mesh.add_up(stats))

    def step(state: State[G, L], run: RunState, number: Array) -> Chunk[G, L]:
        batch = rule.batches.of_step(number, buckets)
        new, loss = kernel.step(state, batch, run.step(number), combine)
        watched = kernel.stopping_loss(new.shared, loss)
        after = Chunk(new._replace(keep=None), run.observe(watched, rule), loss)
        if fixed or vmapped:
            before = Chunk(state._replace(keep=None), run, jnp.float32(0))
            after = jax.tree.map(partial(jnp.where, run.converged), before, after)
        return after._replace(state=after.state._replace(keep=state.keep))

    def body(done: Array, chunk: Chunk[G, L]) -> Chunk[G, L]:
        step_all = jax.vmap(step, (0, 0, None)) if vmapped else step
        state, run, loss = step_all(chunk.state, chunk.run, first + done)
        return Chunk(state, run, chunk.losses.at[done].set(loss))

    def unfinished(carry: tuple[Array, Chunk[G, L]]) -> Array:
        done, (_, run, losses) = carry
        return (done < n_steps) & jnp.isfinite(losses).all() & ~run.converged.all()

    losses = jnp.zeros((n_steps if fixed else MAX_CHUNK, *run.converged.shape), jnp.float32)
    start = Chunk(state, run, losses)
    if fixed:
        return lax.fori_loop(0, n_steps, body, start)
    return lax.while_loop(unfinished, lambda c: (c[0] + 1, body(*c)), (jnp.int32(0), start))[1]


@jit(static_argnums=(0, 1))
def results_by_block(
    kernel: TaskResults[G, L, V, R],
    mesh: DeviceMesh,
    state: State[G, L],
    buckets: tuple[Block, ...],
    batches: Batches,
) -> tuple[tuple[R, Bool[Array, "part task"]], ...]:
    """Per bucket, a pytree of [part, ..., task] results, and which are of the first batch."""
    results = partial(_results_by_block, kernel)
    if len(mesh.devices) > 1:
        in_specs = (state_specs(state), by_task(buckets), COPIED)
        out_specs = by_task(jax.eval_shape(results, state, buckets, batches))
        return mesh.spread(results, in_specs, out_specs)(state, buckets, batches)
    return results(state, buckets, batches)


def _results_by_block(
    kernel: TaskResults[G, L, V, R],
    state: State[G, L],
    buckets: tuple[Block, ...],
    batches: Batches,
) -> tuple[tuple[R, Array], ...]:
    view, batch = kernel.prepare(state.shared), batches.of_step(jnp.int32(0), buckets)

    def of_bucket(number: int, bucket: Block, local: L) -> tuple[R, Array]:
        parts = batch.parts(number)

        @jax.jit  # traced once, for both its shapes and its use
        def of_part(index: Array) -> tuple[R, Array]:
            block = parts.block(bucket, index)
            return kernel.task_results(view, parts.take(local, index), block), batch.holds(block)

        def body(index: Array, results: tuple[R, Array]) -> tuple[R, Array]:
            return put_block(results, of_part(jnp.int32(index)), index)

        shapes = of_part.eval_shape(jnp.int32(0))
        empty = jax.tree.map(lambda x: jnp.zeros((parts.n_parts, *x.shape), x.dtype), shapes)
        return lax.fori_loop(parts.first, parts.last, body, empty)

    return tuple(of_bucket(at, *pair) for at, pair in enumerate(with_locals(buckets, state)))


@jit(static_argnums=(0,))
def sort_cells(mesh: DeviceMesh, buckets: tuple[Block, ...], n_labels: int) -> tuple[Array, ...]:
    """`Block.order` for each bucket. Each device sorts its own part of a block.

    One key and one value is the only form that XLA hands to its radix sort.
    """

    def orders(buckets: tuple[Block, ...], n_labels: int) -> tuple[Array, ...]:
        def order(block: Block) -> Array:
            keys = label_rows(block, n_labels).ravel()
            cells = lax.iota(jnp.int32, len(keys))
            return lax.sort_key_val(keys, cells)[1].reshape(block.worker.shape)

        return tuple(lax.map(order, bucket) for bucket in buckets)

    out_specs = by_task(tuple(bucket.worker for bucket in buckets))
    return mesh.spread(orders, (by_task(buckets), COPIED), out_specs)(buckets, n_labels)
