"""Responses in blocks that suit the devices: placed on them, or paged from the host."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import jax
import numpy as np
from numpy.typing import ArrayLike

from sdr_jax.data import Responses
from sdr_jax.data.arrays.blocks import (
    NO_RANK,
    RANKS,
    Block,
    Layout,
    Shape,
    plan,
    refilled,
    size_counts,
    worker_rows,
)
from sdr_jax.engine.sharding import DeviceMesh, by_task
from sdr_jax.engine.steps import sort_cells
from sdr_jax.engine.tuning import Tuning
from sdr_jax.models.kernel import Kernel

T = TypeVar("T")
Gather = Callable[[ArrayLike], list[np.ndarray]]  # every process's value

# A bound on what a model takes on a device. `benchmarks.accelerator --compile-only` checks it.
_BYTES_PER_CELL = 21
_BYTES_PER_TASK_LABEL = 48
_WORKING_BYTES_PER_CELL_LABEL = 100


@dataclass(frozen=True)
class Covariates:
    """Further arrays by name, which a kernel finds in its block. Padding holds arbitrary values."""

    of_tasks: dict[str, np.ndarray] = field(default_factory=dict)  # each [task, ...]
    of_responses: dict[str, np.ndarray] = field(default_factory=dict)  # each [response]

    def of(self, tasks: np.ndarray, sizes: np.ndarray) -> "Covariates":
        """For these tasks, given in order. `sizes` are those of all the tasks."""
        chosen = np.isin(np.arange(len(sizes)), tasks)
        return Covariates(
            {name: values[tasks] for name, values in self.of_tasks.items()},
            {name: values[chosen.repeat(sizes)] for name, values in self.of_responses.items()},
        )

    def added_to(self, buckets: tuple[Block, ...], layout: Layout) -> tuple[Block, ...]:
        of_tasks = {name: layout.split_tasks(one) for name, one in self.of_tasks.items()}
        of_rows = {name: layout.split_responses(one) for name, one in self.of_responses.items()}
        return tuple(
            bucket._replace(
                of_tasks={name: parts[at] for name, parts in of_tasks.items()},
                of_responses={name: parts[at] for name, parts in of_rows.items()},
            )
            for at, bucket in enumerate(buckets)
        )


@dataclass(frozen=True)
class Page:
    """A run of blocks from every bucket. All pages are of one shape."""

    first: np.ndarray  # per bucket
    last: np.ndarray
    length: np.ndarray
    ranks: tuple[int, int] = (0, NO_RANK)  # the lowest and highest of its tasks, in any process

    def of(self, buckets: tuple[T, ...] | None, fill: int = 0) -> tuple[T, ...] | None:
        """This page of a tuple of per-bucket pytrees, padded where a bucket ends early."""

        def cut(tree: T, first: int, last: int, length: int) -> T:
            def padded(leaf: np.ndarray) -> np.ndarray:
                spare = np.full((length - (last - first), *leaf.shape[1:]), fill, leaf.dtype)
                return np.concatenate([leaf[first:last], spare]) if len(spare) else leaf[first:last]

            return jax.tree.map(padded, tree)

        return buckets and tuple(map(cut, buckets, self.first, self.last, self.length))

    def write(self, buckets: tuple[T, ...], page: tuple[T, ...] | None) -> None:
        """The inverse of `of`, in place."""
        for tree, parts, first, last in zip(
            buckets, page or (), self.first, self.last, strict=True
        ):
            for leaf, part in zip(jax.tree.leaves(tree), jax.tree.leaves(parts), strict=True):
                leaf[first:last] = part[: last - first]


@dataclass(frozen=True)
class Dataset:
    """Responses as the engine takes them. Counts cover all processes; the rest is this one's."""

    responses: Responses
    gold: np.ndarray  # per task, the known label or -1
    covariates: Covariates
    n_responses: int
    n_tasks: int
    n_gold: int
    # Responses by worker and label, with a row for each of the kernel's `n_workers`.
    worker_votes: np.ndarray
    layout: Layout
    mesh: DeviceMesh
    tuning: Tuning
    buckets: tuple[Block, ...]  # on the devices, unless there are pages
    pages: tuple[Page, ...]

    @property
    def n_workers(self) -> int:
        return len(self.worker_votes)

    @property
    def activity(self) -> np.ndarray:
        """Responses per worker; zero in the spare rows."""
        return self.worker_votes.sum(1)

    def buckets_for(self, kernel: Kernel) -> tuple[Block, ...]:
        """Pages are never sorted: that would take as long again at every step."""
        can_sort = self.tuning.sorts and not self.pages and self.worker_votes.size < 2**31
        return self._sorted if can_sort and kernel.adds_rows else self.buckets

    @cached_property
    def _sorted(self) -> tuple[Block, ...]:
        orders = sort_cells(self.mesh, self.buckets, self.mesh.put(self.worker_votes.shape[1]))
        return tuple(b._replace(order=one) for b, one in zip(self.buckets, orders, strict=True))

    def pages_of_batch(self, step: int, batches: int) -> list[Page]:
        """The pages that may hold tasks of a step's mini-batch, or else any one page."""
        turn, size = step % batches, RANKS // batches
        low, high = turn * size, NO_RANK if turn == batches - 1 else (turn + 1) * size
        pages = [page for page in self.pages if page.ranks[0] < high and page.ranks[1] >= low]
        return pages or [self.pages[0]]

    def load(self, page: Page) -> tuple[Block, ...]:
        """A page's blocks, on the devices. A filler block has no tasks, and so no gold answers."""
        blocks = page.of(self.buckets) or ()
        golds = page.of(tuple(bucket.gold for bucket in self.buckets), -1) or ()
        ranks = page.of(self.layout.ranks, NO_RANK) or ()
        parts = zip(blocks, golds, ranks, strict=True)
        blocks = tuple(block._replace(gold=gold, rank=rank) for block, gold, rank in parts)
        return self.mesh.put(blocks, by_task(blocks))


def lay_out(
    sizes: np.ndarray,
    n_labels: int,
    tuning: Tuning,
    n_shards: int,
    gather: Gather,
    process: int,
    few_sweeps: bool,
    whole: Layout | None = None,
) -> Layout:
    """For tasks of these sizes. Every process plans for the fullest, so all have one shape.

    The tasks may be some of a `whole`'s. A fit of `few_sweeps` has them sorted by size, on a CPU.
    """
    counts = np.max(gather(size_counts(sizes)), axis=0)
    if whole and whole.capacity <= tuning.shared_cells:
        shapes = refilled(whole.shapes, counts)
    else:
        block_cells = tuning.block_cells >> max((n_labels - 1).bit_length() - 3, 0)
        n_responses = int(np.max(gather(sizes.sum())))
        shapes = plan(counts, n_responses, block_cells, tuning.most_padding, n_shards, few_sweeps)
    return Layout.of(sizes, shapes, process, by_size=few_sweeps and not tuning.fixed_loops)


def place(
    responses: Responses,
    gold: np.ndarray,
    covariates: Covariates,
    n_labels: int,
    layout: Layout,
    mesh: DeviceMesh,
    tuning: Tuning,
    room: float,
    gather: Gather,
) -> Dataset:
    """`room` is the bytes that the fit may take on this process's devices."""
    buckets = covariates.added_to(layout.blocks(responses, gold), layout)
    pages = _pages(layout, _page_count(layout.shapes, n_labels, room), gather)
    votes = responses.worker_votes if n_labels > 1 else responses.worker_sizes[:, None]
    votes = np.pad(np.sum(gather(votes), 0), ((0, worker_rows(len(votes)) - len(votes)), (0, 0)))
    n_tasks, n_gold = np.sum(gather([len(gold), int(np.sum(gold >= 0))]), 0).tolist()
    return Dataset(
        responses=responses,
        gold=gold,
        covariates=covariates,
        n_responses=int(votes.sum()),
        n_tasks=n_tasks,
        n_gold=n_gold,
        worker_votes=votes,
        layout=layout,
        mesh=mesh,
        tuning=tuning,
        buckets=buckets if pages else mesh.put(buckets, by_task(buckets)),
        pages=pages,
    )


def bytes_needed(shapes: tuple[Shape, ...], n_labels: int, n_runs: int = 1) -> int:
    """The most that runs take on their devices: what stays there, and the work on one block."""
    return n_runs * (_resident_bytes(shapes, n_labels) + _working_bytes(shapes, n_labels))


def _resident_bytes(shapes: tuple[Shape, ...], n_labels: int) -> int:
    return sum(
        s.capacity * s.width * (_BYTES_PER_CELL * s.slots + _BYTES_PER_TASK_LABEL * n_labels)
        for s in shapes
    )


def _working_bytes(shapes: tuple[Shape, ...], n_labels: int) -> int:
    return _WORKING_BYTES_PER_CELL_LABEL * n_labels * max(s.slots * s.width for s in shapes)


def _page_count(shapes: tuple[Shape, ...], n_labels: int, room: float) -> int:
    """0 where everything fits. Otherwise two pages must: one in use, and one on its way."""
    if bytes_needed(shapes, n_labels) <= room:
        return 0
    spare = max(room - _working_bytes(shapes, n_labels), 1)
    n_pages = 2 * _resident_bytes(shapes, n_labels) // spare + 1
    return int(min(n_pages, max(s.used for s in shapes)))


def _pages(layout: Layout, n_pages: int, gather: Gather) -> tuple[Page, ...]:
    used, pages = np.array([shape.used for shape in layout.shapes]), []
    for number in range(n_pages):
        first, last = used * number // n_pages, used * (number + 1) // n_pages
        parts = [one[a:b].ravel() for one, a, b in zip(layout.ranks, first, last, strict=True)]
        ranks = np.concatenate(parts)
        ends = np.array(gather([ranks.min(), ranks.max(where=ranks < NO_RANK, initial=-1)]))
        pages.append(Page(first, last, -(-used // n_pages), (ends[:, 0].min(), ends[:, 1].max())))
    return tuple(pages)
