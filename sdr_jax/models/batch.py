"""The tasks that a step visits, and the parts in which it visits each bucket of them."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from sdr_jax.data.arrays.blocks import NO_RANK, Block

T = TypeVar("T")

_count = partial(jnp.sum, dtype=jnp.int32)


@dataclass(frozen=True)
class WholeBlocks:
    """The blocks of a bucket from `first` to before `last`."""

    n_parts: int
    first: Array | int
    last: Array | int

    def block(self, bucket: Block, index: Array) -> Block:
        return self.take(bucket, index)

    def take(self, tree: T, index: Array) -> T:
        """One part of a pytree of [block, ..., task] arrays."""
        return take_block(tree, index)

    def put(self, tree: T, part: T, index: Array) -> T:
        """The inverse of `take`."""
        return put_block(tree, part, index)


@dataclass(frozen=True)
class Slices(WholeBlocks):
    """A fixed number of runs of `width` tasks, from task `start` on. A run may cross blocks."""

    start: Array
    width: int

    def block(self, bucket: Block, index: Array) -> Block:
        block = self.take(bucket._replace(order=None), index)  # the order is a whole block's
        is_there = self._cells(bucket.rank, index)[0] < len(bucket.rank)
        return block._replace(rank=jnp.where(is_there, block.rank, NO_RANK))

    def take(self, tree: T, index: Array) -> T:
        def part(whole: Array) -> Array:
            return jnp.moveaxis(whole.at[self._cells(whole, index)].get(mode="clip"), 0, -1)

        return jax.tree.map(part, tree)

    def put(self, tree: T, part: T, index: Array) -> T:
        def update(whole: Array, new: Array) -> Array:
            cells = whole.at[self._cells(whole, index)]
            return cells.set(jnp.moveaxis(new, -1, 0), mode="drop", unique_indices=True)

        return jax.tree.map(update, tree, part)

    def _cells(self, whole: Array, index: Array) -> tuple:
        tasks = self.start + index * self.width + jnp.arange(self.width, dtype=jnp.int32)
        return tasks // whole.shape[-1], ..., tasks % whole.shape[-1]


class Batch(NamedTuple):
    """The tasks whose rank is in the range, or else all."""

    buckets: tuple[Block, ...]
    ranks: tuple[Int[Array, ""], Int[Array, ""]] | None = None
    # The most of these tasks that each bucket can hold. With them, loops have a fixed length, and
    # a batch that is a small part of a block costs only that part.
    sizes: tuple[int, ...] | None = None

    def parts(self, number: int) -> WholeBlocks:
        """Those of one bucket that may hold such a task. With `sizes`, tasks must lie by rank."""
        rank = self.buckets[number].rank
        n_blocks, width = rank.shape
        if self.ranks is None:
            return WholeBlocks(n_blocks, 0, n_blocks)
        low, high = self.ranks
        if self.sizes is None:
            holds = (jnp.where(rank < NO_RANK, rank, -1).max(1) >= low) & (rank.min(1) < high)
            at = jnp.arange(n_blocks, dtype=jnp.int32)
            first = at.min(where=holds, initial=n_blocks)
            return WholeBlocks(n_blocks, first, at.max(where=holds, initial=-1) + 1)
        first = jnp.minimum(_count(rank[:, -1] < low), n_blocks - 1)
        n_parts = -(-self.sizes[number] // width)
        start = first * width + _count(rank[first] < low)
        return Slices(n_parts, 0, n_parts, start, -(-self.sizes[number] // n_parts))

    def holds(self, block: Block) -> Bool[Array, " task"]:
        low, high = self.ranks or (0, NO_RANK)
        return (low <= block.rank) & (block.rank < high)


def take_block(tree: T, index: Array) -> T:
    part = partial(lax.dynamic_index_in_dim, keepdims=False, allow_negative_indices=False)
    return jax.tree.map(lambda whole: part(whole, index), tree)


def put_block(tree: T, part: T, index: Array) -> T:
    update = partial(lax.dynamic_update_index_in_dim, axis=0, allow_negative_indices=False)
    return jax.tree.map(lambda whole, new: update(whole, new, index), tree, part)
