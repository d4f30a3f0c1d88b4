"""Responses laid out in padded blocks of tasks, bucketed by how many responses a task has.

A kernel sees one block at a time: a column per task, a row ("slot") per response. Each bucket is
one compiled shape, so there are few of them, and sizes are rounded so that shapes recur.

Tasks fill the blocks in the order of their rank, a fixed shuffle that does not depend on the
shapes. Mini-batches and random draws go by rank, so they are the same on every device. A layout
may then sort the tasks of a few neighbouring blocks by size, for kernels that skip empty slots.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from sdr_jax.data.arrays.responses import Responses
from sdr_jax.data.arrays.threads import map_threads

A = TypeVar("A")  # NumPy's arrays on the host, and JAX's on a device

CPU_BLOCK_CELLS = 2**13
RANKS = 2**30  # ranks are spread evenly from 0 to this
NO_RANK = 2**31 - 1  # of a column that holds no task

# Compiling for one more bucket costs about as much as carrying this many padded cells through a
# fit. On large data a bucket must also save this share of the responses.
_BUCKET_CELLS = 150_000
_BUCKET_SHARE = 0.02
# A fit that sweeps large data only a dozen times would rather carry this share, up to a limit.
_FEW_SWEEPS_SHARE, _FEW_SWEEPS_CELLS = 0.25, 2_000_000
# Sorted by size, tasks leave whole slots of a block empty. `fold_slots` skips those unless blocks
# are tall, which is from about this height.
_SORTED_BLOCKS, _SKIPPING_HEIGHT = 16, 64
# A skipped cell takes this much of another's time, but as much memory. So many are worth a bucket.
_SKIPPED_SHARE, _SKIPPED_CELLS = 0.04, 15_000_000
# No bucket is one slot high, so tasks with one response can put a limit on padding out of reach.
# Chasing it would take a bucket for every height, so this much over the least possible will do.
_OVER_LEAST_CELLS = 1.15
_ONE_BUCKET = 1e15  # a price that no saving in cells could meet
_SHUFFLED_RUNS = 2**16  # neighbouring tasks are shuffled together, so that copies stay in the cache
_PIECE = 2**18  # cells that a thread copies at a time


class Block(NamedTuple, Generic[A]):
    """A block of tasks. A bucket is the same arrays with a leading axis of blocks."""

    worker: A  # int32 [slot, task]
    label: A  # int32 [slot, task]
    present: A  # bool [slot, task]: False in padding, and where a response is held out
    gold: A  # int32 [task]: the known label, or -1
    rank: A  # int32 [task]
    order: A | None = None  # int32 [slot, task]: the cells sorted by worker and label, if wanted
    of_tasks: dict[str, A] = {}  # noqa: RUF012  # covariates by name, each [..., task]
    of_responses: dict[str, A] = {}  # noqa: RUF012  # the same, each [slot, task]


class Shape(NamedTuple):
    """A bucket: `used` blocks hold tasks, and the rest up to `capacity` are empty."""

    slots: int
    width: int
    used: int
    capacity: int

    @property
    def cells(self) -> int:
        return self.slots * self.width * self.used


def round_up(size: int, bits: int = 3) -> int:
    """The next number with at most `bits` significant bits: 1 gives powers of two."""
    unit = 1 << max(int(size).bit_length() - bits, 0)
    return -(-int(size) // unit) * unit


def worker_rows(n_workers: int) -> int:
    """Rows in a kernel's worker tables. Spare rows belong to workers with no responses."""
    return max(round_up(n_workers, 1 if n_workers < 1024 else 3), 64)


_HEIGHTS = np.unique([round_up(int(2 ** (step / 64)), 5) for step in range(64, 31 * 64)])
_COARSE_HEIGHTS = np.array([round_up(height) for height in _HEIGHTS])
SLOT_CHOICES = np.unique(_COARSE_HEIGHTS)


def size_counts(sizes: np.ndarray) -> np.ndarray:
    """How many tasks need each of the heights that a bucket may have."""
    counts = np.bincount(sizes)
    height = np.searchsorted(_HEIGHTS, np.arange(len(counts)))
    return np.bincount(height, counts, len(_HEIGHTS)).astype(int)


def plan(
    counts: np.ndarray,
    n_responses: int,
    block_cells: int,
    most_padding: float = math.inf,
    n_shards: int = 1,
    few_sweeps: bool = False,
) -> tuple[Shape, ...]:
    """Shapes for tasks counted by `size_counts`, each block splitting evenly into `n_shards`."""
    price = max(_BUCKET_CELLS, _BUCKET_SHARE * n_responses)
    if few_sweeps:
        price = max(price, min(_FEW_SWEEPS_SHARE * n_responses, _FEW_SWEEPS_CELLS))
    if most_padding == math.inf:
        skipped = np.clip(price / _SKIPPED_CELLS, _SKIPPED_SHARE, 1) if few_sweeps else 1
        buckets = _choose_buckets(_COARSE_HEIGHTS, counts, price, skipped)
        return tuple(_cache_sized(*one, block_cells, n_shards) for one in _shared(buckets))
    [(slots, n_tasks)] = tallest = _choose_buckets(_COARSE_HEIGHTS, counts, _ONE_BUCKET)
    if slots * n_tasks <= block_cells // 4:  # too little to fill an accelerator, even so padded
        return (_one_block(*_shared(tallest)[0], block_cells, n_shards),)
    limit = max(most_padding * n_responses, _OVER_LEAST_CELLS * int(counts @ _HEIGHTS))
    price = slots * n_tasks
    while True:  # the fewest buckets that keep to the limit
        buckets = _choose_buckets(_HEIGHTS, counts, price)
        shapes = tuple(_snug(*bucket, block_cells, n_shards) for bucket in buckets)
        if sum(shape.cells for shape in shapes) <= limit or price < 1:
            return shapes
        price /= 1.5


def _shared(buckets: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Small studies share a few heights, and so their compiled code."""
    [(slots, n_tasks), *others] = buckets
    is_small = not others and slots * n_tasks < _BUCKET_CELLS
    return [(max(round_up(slots, 2), 4), n_tasks)] if is_small else buckets


def _choose_buckets(
    heights: np.ndarray, counts: np.ndarray, price: float, skipped: float = 1
) -> list[tuple[int, int]]:
    """The slots and tasks of the buckets that minimise padded cells plus a price per bucket."""
    heights, counts = heights[counts > 0], counts[counts > 0]
    tasks, filled = (np.append(0, one.cumsum()) for one in (counts, counts * heights))
    costs = np.zeros(len(tasks))
    best: list[list[tuple[int, int]]] = [[]]
    for top, height in enumerate(heights.tolist(), start=1):
        padding = height * (tasks[top] - tasks[:top]) - (filled[top] - filled[:top])
        each = costs[:top] + padding * (skipped if height <= _SKIPPING_HEIGHT else 1)
        first, costs[top] = int(each.argmin()), each.min() + price
        best.append([*best[first], (height, int(tasks[top] - tasks[first]))])
    return best[-1]


def refilled(shapes: tuple[Shape, ...], counts: np.ndarray) -> tuple[Shape, ...]:
    """The same buckets for fewer tasks, counted by `size_counts`. More of the blocks stay empty."""
    bucket = np.searchsorted([shape.slots for shape in shapes], _HEIGHTS)

    def refill(number: int, shape: Shape) -> Shape:
        used = -(-int(counts[bucket == number].sum()) // shape.width)
        return shape._replace(used=max(used, 1))

    return tuple(refill(*one) for one in enumerate(shapes))


def _cache_sized(slots: int, n_tasks: int, block_cells: int, n_shards: int) -> Shape:
    """Blocks of two sizes whatever the data. Empty ones are skipped, so they cost only memory."""
    if slots * n_tasks <= 4 * block_cells and 4 * slots**2 <= block_cells:
        block_cells //= 4  # or the last block's padding would be much of each sweep
    width = round_up(max(block_cells // slots, 1), 2)
    used = -(-n_tasks // (width * n_shards))
    capacity = max(round_up(used, 1), 16) if used <= 128 else round_up(used, 3)
    return Shape(slots, width * n_shards, used, capacity)


def _one_block(slots: int, n_tasks: int, block_cells: int, n_shards: int) -> Shape:
    """A power of two of tasks, in one block if they fit."""
    width = round_up(max(-(-n_tasks // n_shards), CPU_BLOCK_CELLS // slots), 1)
    width = min(width, max(block_cells // slots, 1)) * n_shards
    used = -(-n_tasks // width)
    return Shape(slots, width, used, used)


def _snug(slots: int, n_tasks: int, block_cells: int, n_shards: int) -> Shape:
    """Equal blocks that the tasks all but fill."""
    per_shard = -(-n_tasks // n_shards)
    n_blocks = min(-(-per_shard * slots // block_cells), per_shard)
    width = round_up(-(-per_shard // n_blocks), 6)
    used = -(-per_shard // width)
    return Shape(slots, width * n_shards, used, used)


class Piece(NamedTuple):
    """A part of a bucket: `at` indexes its [block, ..., column] arrays."""

    bucket: int
    at: tuple
    tasks: np.ndarray  # [block, column]: the task there, or -1


@dataclass(frozen=True)
class Layout:
    """Where each task and response sits, to move arrays into blocks and back."""

    shapes: tuple[Shape, ...]
    members: tuple[np.ndarray, ...]  # per bucket, [block, column]: the task there, or -1
    ranks: tuple[np.ndarray, ...]
    sizes: np.ndarray  # responses per task

    @classmethod
    def of(
        cls,
        sizes: np.ndarray,
        shapes: tuple[Shape, ...],
        first_rank: int = 0,
        by_size: bool = False,
    ) -> "Layout":
        shuffled = _shuffled(len(sizes))
        bucket_of_size = np.searchsorted([s.slots for s in shapes], np.arange(sizes.max() + 1))
        bucket = bucket_of_size.astype(np.int16)[sizes][shuffled]

        def fill(number: int) -> tuple[np.ndarray, np.ndarray]:
            places, shape = np.flatnonzero(bucket == number), shapes[number]
            if by_size:
                run = _SORTED_BLOCKS * shape.width
                places = places[_tallest_first(sizes[shuffled[places]], run)]
            members = np.full((shape.capacity, shape.width), -1, np.int32)
            ranks = np.full_like(members, NO_RANK)
            members.ravel()[: len(places)] = shuffled[places]
            ranks.ravel()[: len(places)] = first_rank + places * RANKS // len(sizes)
            return members, ranks

        members, ranks = zip(*map_threads(fill, range(len(shapes))), strict=True)
        return cls(shapes, members, ranks, sizes)

    @property
    def cells(self) -> int:
        return sum(shape.cells for shape in self.shapes)

    @property
    def capacity(self) -> int:
        """In cells, with those of the empty blocks."""
        return sum(shape.slots * shape.width * shape.capacity for shape in self.shapes)

    def blocks(self, responses: Responses, gold: np.ndarray) -> tuple[Block[np.ndarray], ...]:
        worker, label, present = (self._empty(kind) for kind in (np.int32, np.int32, np.bool_))
        known = [np.full_like(members, -1) for members in self.members]

        def fill(piece: Piece) -> None:
            (number, at, tasks), rows = piece, self._rows(piece)
            worker[number][at] = responses.worker.take(rows, mode="clip")
            label[number][at] = responses.label.take(rows, mode="clip")
            sizes = np.where(tasks < 0, 0, self.sizes[tasks])
            present[number][at] = np.arange(rows.shape[1])[:, None] < sizes[:, None]
            known[number][at] = np.where(tasks < 0, -1, gold[tasks])

        self._on_threads(fill)
        return tuple(map(Block, worker, label, present, known, self.ranks))

    def split_responses(self, values: np.ndarray) -> tuple[np.ndarray, ...]:
        """[response] to [block, slot, column] per bucket. Padding holds arbitrary entries."""
        buckets = self._empty(values.dtype.type)

        def fill(piece: Piece) -> None:
            buckets[piece.bucket][piece.at] = values.take(self._rows(piece), mode="clip")

        self._on_threads(fill)
        return buckets

    def join_responses(self, *buckets: np.ndarray) -> np.ndarray:
        """The inverse of `split_responses`, also from [block, ..., slot, column]."""
        joined = np.empty((self.sizes.sum(), *buckets[0].shape[1:-2]), buckets[0].dtype)

        def fill(piece: Piece) -> None:
            rows, sizes = self._rows(piece), np.where(piece.tasks < 0, 0, self.sizes[piece.tasks])
            present = np.arange(rows.shape[1])[:, None] < sizes[:, None]
            cells = np.moveaxis(buckets[piece.bucket][piece.at], (-2, -1), (1, 2))
            joined[rows[present]] = cells[present]

        self._on_threads(fill)
        return joined

    def split_tasks(self, values: np.ndarray) -> tuple[np.ndarray, ...]:
        """[task, ...] to [block, ..., column] per bucket, with zeros in the padding."""
        buckets = tuple(
            np.zeros((shape.capacity, *values.shape[1:], shape.width), values.dtype)
            for shape in self.shapes
        )

        def fill(piece: Piece) -> None:
            chosen = values.take(piece.tasks, axis=0)
            chosen[piece.tasks < 0] = 0
            buckets[piece.bucket][piece.at] = np.moveaxis(chosen, 1, -1)

        self._on_threads(fill)
        return buckets

    def join_tasks(self, *buckets: np.ndarray) -> np.ndarray:
        """The inverse of `split_tasks`."""
        arrays = [np.asarray(bucket) for bucket in buckets]
        joined = np.empty((len(self.sizes) + 1, *arrays[0].shape[1:-1]), arrays[0].dtype)

        def fill(piece: Piece) -> None:
            joined[piece.tasks] = np.moveaxis(arrays[piece.bucket][piece.at], -1, 1)

        self._on_threads(fill)
        return joined[:-1]  # the padding went to the spare last row

    def batch_sizes(self, n_batches: int) -> list[int]:
        """For each bucket, the most of its tasks that fall in one of so many ranges of rank.

        Tasks must lie in the order of their rank, and not be sorted by size.
        """
        bounds = np.append(np.arange(n_batches) * (RANKS // n_batches), NO_RANK).astype(np.int32)
        return [int(np.diff(np.searchsorted(one.ravel(), bounds)).max()) for one in self.ranks]

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    def _rows(self, piece: Piece) -> np.ndarray:
        """Padding repeats other responses, so no one worker's row takes all the empty updates."""
        tasks = piece.tasks
        first = np.where(tasks < 0, np.arange(tasks.shape[1]), self._starts[tasks])
        return first[:, None] + np.arange(self.shapes[piece.bucket].slots)[:, None]

    def _empty(self, kind: type) -> tuple[np.ndarray, ...]:
        return tuple(np.zeros((s.capacity, s.slots, s.width), kind) for s in self.shapes)

    def _on_threads(self, fill: Callable[[Piece], None]) -> None:
        """These copies take seconds for ten million tasks."""
        map_threads(fill, list(self._pieces()))

    def _pieces(self) -> Iterator[Piece]:
        for number, shape in enumerate(self.shapes):
            columns = max(_PIECE // shape.slots, 1)
            blocks = max(columns // shape.width, 1)
            for row, column in product(
                range(0, shape.used, blocks), range(0, shape.width, columns)
            ):
                at = slice(row, min(row + blocks, shape.used)), ..., slice(column, column + columns)
                yield Piece(number, at, self.members[number][at])


def _shuffled(n_tasks: int) -> np.ndarray:
    """The tasks in order of rank."""
    run = max(n_tasks // _SHUFFLED_RUNS, 1)
    firsts = run * np.random.default_rng(0).permutation(-(-n_tasks // run)).astype(np.int32)
    tasks = (firsts[:, None] + np.arange(run, dtype=np.int32)).ravel()
    return tasks[tasks < n_tasks]


def _tallest_first(sizes: np.ndarray, run: int) -> np.ndarray:
    """The order that sorts each run of so many tasks by size."""
    keys = -sizes.clip(max=2**15 - 1).astype(np.int16)  # which NumPy sorts in linear time
    keys = np.pad(keys, (0, -len(sizes) % run)).reshape(-1, run)
    order = keys.argsort(1, kind="stable") + run * np.arange(len(keys))[:, None]
    return order.ravel()[: len(sizes)]
