"""Gathers and scatters between a block's responses and the tables of a kernel."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from sdr_jax.data.arrays.blocks import CPU_BLOCK_CELLS, Block
from sdr_jax.models.batch import take_block

T = TypeVar("T")

_WIDEST_ROW = 50  # to scatter. A CPU interprets the loop over wider ones, ten times more slowly


def take(table: Array, index: Int[Array, "*cell"]) -> Array:
    """`table[index]` without bounds checks: the layout holds valid indices, even in padding."""
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def add_at(table: Array, index: Int[Array, "*cell"], values: Array) -> Array:
    """`table[index] += values`, the counterpart of `take`."""
    return table.at[index].add(values, mode="promise_in_bounds", wrap_negative_indices=False)


def add_by_worker(
    table: Array, block: Block, values: Array, row: Int[Array, "slot task"] | None = None
) -> Array:
    """Add each response's [slot, task, ...] values to its worker's row of `table`.

    `row` gives other rows, which must rise with the worker and then the label, as `label_rows` do.
    """
    row = block.worker if row is None else row
    if block.order is None:
        return add_at(table, row, values)
    order = block.order.ravel()
    values = jnp.broadcast_to(values, (*row.shape, *table.shape[1:]))
    return table.at[take(row.ravel(), order)].add(
        take(values.reshape(-1, *table.shape[1:]), order),
        indices_are_sorted=True,
        mode="promise_in_bounds",
        wrap_negative_indices=False,
    )


def add_present(
    table: Float[Array, "row entry"],
    block: Block,
    values: Float[Array, "#slot task entry"],
    row: Int[Array, "slot task"],
) -> Array:
    """`add_by_worker` for the responses that are present, whatever the others' values are."""
    if block.order is not None:
        return add_by_worker(table, block, values * block.present[..., None], row)
    n_rows, width = table.shape
    pieces = next(n for n in range(1, width + 1) if width % n == 0 and width <= n * _WIDEST_ROW)
    first = jnp.where(block.present, row, n_rows) * pieces  # what is out of bounds is dropped
    cells = table.reshape(n_rows * pieces, -1).at[first[..., None] + np.arange(pieces, dtype="i")]
    values = values.reshape(*values.shape[:2], pieces, -1)
    return cells.add(values, mode="drop", wrap_negative_indices=False).reshape(table.shape)


def label_rows(block: Block, n_labels: int) -> Int[Array, "slot task"]:
    """Each response's row in a table with a row for each worker and label."""
    return block.worker * n_labels + block.label


def fold_slots(add: Callable[[T, Block], T], start: T, block: Block) -> T:
    """`add(start, block)`, a slot at a time where that is faster.

    On a CPU-sized block the loop runs at the speed of its gathers, and one pass over all slots
    does not. It also ends at the last slot in use. Tall, large or sorted blocks go at once, and so
    does any on an accelerator.
    """
    slots, width = block.worker.shape
    if slots > width or slots * width > 2 * CPU_BLOCK_CELLS or block.order is not None:
        return add(start, block)

    by_slot = ("worker", "label", "present", "of_responses")
    cells = jax.tree.map(lambda one: one[:, None], {name: getattr(block, name) for name in by_slot})

    def add_slot(slot: Array, total: T) -> T:
        return add(total, block._replace(**take_block(cells, slot)))

    n_used = (block.present.any(1) * jnp.arange(1, slots + 1, dtype=jnp.int32)).max()

    def in_turn(start: T) -> T:
        return lax.fori_loop(jnp.int32(0), n_used, add_slot, start)

    return lax.platform_dependent(start, cpu=in_turn, default=lambda start: add(start, block))


def stored(values: Array) -> Array:
    """Compute `values` once. A CPU would repeat the work in each use, in loops that run slower."""
    if isinstance(values, np.ndarray):
        return values
    return lax.platform_dependent(values, cpu=lax.optimization_barrier, default=lambda x: x)


def is_label(block: Block, n_labels: int) -> Bool[Array, "label slot task"]:
    """Which label each response gave. False in padding."""
    return (block.label == jnp.arange(n_labels)[:, None, None]) & block.present


def gold_allows(block: Block, n_labels: int) -> Bool[Array, "label task"]:
    """The labels that a task can have, given its gold answer if any."""
    return (block.gold < 0) | (block.gold == jnp.arange(n_labels)[:, None])
