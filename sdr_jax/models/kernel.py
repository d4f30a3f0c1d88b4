"""What a model gives the engine: one step of fitting, written as a sum over blocks of tasks.

A step is `prepare`, then `e_step` on every block, then `m_step`. Only sufficient statistics cross
between blocks, so the engine is free to spread blocks over devices, stream them, or visit a
mini-batch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar, cast

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from sdr_jax.data.arrays.blocks import Block
from sdr_jax.models.batch import Batch, WholeBlocks
from sdr_jax.models.random import Key

# An array that crosses between host and device: NumPy's between stages, and JAX's within a step.
Leaf = Any

G = TypeVar("G")  # global variables: the workers' and the crowd's, and the priors
L = TypeVar("L")  # local variables: one block's tasks'. None if a model has none
V = TypeVar("V")  # the tables that `prepare` makes of the global variables
S = TypeVar("S")  # sufficient statistics
R_co = TypeVar("R_co", covariant=True)


class State(NamedTuple, Generic[G, L]):
    """Everything that a fit carries from step to step. All leaves are arrays."""

    # Priors are here too: as data, they change without recompiling.
    shared: G
    # Per bucket, a pytree of [block, ..., task] arrays.
    local: tuple[L, ...] | None = None
    # Per bucket, [block, slot, task]: False on responses that this run holds out.
    keep: tuple[ArrayLike, ...] | None = None


class Step(NamedTuple):
    """The number of the step, from 0, and its key. All blocks get the same key."""

    number: Int[Array, ""]
    key: Key


@dataclass(frozen=True)
class Kernel(Generic[G, L, V, S]):
    """Base of every kernel. Its fields are static: equal kernels share compiled code."""

    n_workers: int  # rows of the worker tables, spare ones included
    n_labels: int

    # False for a kernel whose own `step` needs all the data on one device.
    splittable: ClassVar[bool] = True
    # True for a kernel that adds a row of numbers for each response to its worker's. An accelerator
    # then adds in the workers' order. For single numbers, reordering costs more than it saves.
    adds_rows: ClassVar[bool] = False
    # True for a kernel whose E-step and M-step each take seconds to compile.
    compiles_slowly: ClassVar[bool] = False

    def work(self, n_cells: int) -> float | None:
        """Truths weighed in a typical fit of so many cells, to judge how hard to compile."""
        return None

    def prepare(self, shared: G) -> V:
        """The tables that every block reads during this step. By default, `shared` itself."""
        return cast(V, shared)

    def zero_statistics(self, view: V) -> S:
        """The statistics before any block has been visited."""
        raise NotImplementedError

    def e_step(self, view: V, stats: S, local: L, block: Block, step: Step) -> tuple[S, L]:
        """Add one block to the statistics, and return them with its new local variables."""
        raise NotImplementedError

    def m_step(self, shared: G, stats: S, step: Step) -> tuple[G, Float[Array, ""]]:
        """The new global variables, and the loss: lower is better, summed over responses."""
        raise NotImplementedError

    def stopping_loss(self, shared: G, loss: Float[Array, ""]) -> Float[Array, ""]:
        """What the convergence test watches after an M-step. By default, the loss itself."""
        return loss

    def step(
        self, state: State[G, L], batch: Batch, step: Step, combine: Callable[[S], S]
    ) -> tuple[State[G, L], Float[Array, ""]]:
        """One step. `combine` turns the statistics of the tasks visited into those of all data."""
        view = self.prepare(state.shared)
        stats, local = sweep(self.e_step, view, self.zero_statistics(view), state, batch, step)
        with jax.named_scope("m_step"):
            shared, loss = self.m_step(state.shared, combine(stats), step)
        return state._replace(shared=shared, local=local), loss


class TaskResults(Protocol[G, L, V, R_co]):  # type: ignore[misc]
    """A kernel that gives results for each task, once the fit is done."""

    def work(self, n_cells: int) -> float | None: ...

    def prepare(self, shared: G) -> V: ...

    def task_results(self, view: V, local: L, block: Block) -> R_co:
        """A pytree of [..., task] arrays for one block."""


def sweep(
    visit: Callable[[V, S, L, Block, Step], tuple[S, L]],
    view: V,
    stats: S,
    state: State[G, L],
    batch: Batch,
    step: Step,
) -> tuple[S, tuple[L, ...] | None]:
    """Visit the batch's blocks in turn. Returns the statistics and the new `state.local`."""

    def body(
        parts: WholeBlocks, bucket: Block, before: L, index: Array, carry: tuple[S, L]
    ) -> tuple[S, L]:
        # Not from the carry: XLA would then copy the whole bucket twice for each block.
        (stats, local), block, old = carry, parts.block(bucket, index), parts.take(before, index)
        if batch.ranks is None:
            stats, new = _add_block(visit, view, stats, old, block, step)
        else:
            inside = batch.holds(block)
            block = block._replace(present=block.present & inside)
            stats, new = _add_block(visit, view, stats, old, block, step)
            new = jax.tree.map(partial(jnp.where, inside), new, old)
        return stats, parts.put(local, new, index)

    updated = []
    for number, (bucket, local) in enumerate(with_locals(batch.buckets, state)):
        parts = batch.parts(number)
        visit_part = partial(body, parts, bucket, local)
        stats, local = lax.fori_loop(parts.first, parts.last, visit_part, (stats, local))
        updated.append(local)
    return stats, tuple(updated) if state.local else None


def with_locals(buckets: tuple[Block, ...], state: State[G, L]) -> list[tuple[Block, L]]:
    """Each bucket, less the responses that are held out, and its local variables."""
    if state.keep:
        pairs = zip(buckets, state.keep, strict=True)
        buckets = tuple(one._replace(present=one.present & keep) for one, keep in pairs)
    nothing: list = [None] * len(buckets)
    return list(zip(buckets, state.local or nothing, strict=True))


def _add_block(
    visit: Callable[[V, S, L, Block, Step], tuple[S, L]],
    view: V,
    stats: S,
    local: L,
    block: Block,
    step: Step,
) -> tuple[S, L]:
    """Sum a block from zero before adding it: a float32 count stops growing by ones at 2**24.

    Tables larger than the block would cost too much to clear, and their cells stay small.
    """
    apart = jax.tree.map(lambda total: total.size <= 4 * block.worker.size, stats)
    start = jax.tree.map(lambda a, total: jnp.zeros_like(total) if a else total, apart, stats)
    added, local = visit(view, start, local, block, step)
    return jax.tree.map(lambda a, new, old: old + new if a else new, apart, added, stats), local
