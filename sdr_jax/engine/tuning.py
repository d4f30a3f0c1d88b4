"""All that differs between a CPU and an accelerator: shapes and speed, never the updates."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import jax

from sdr_jax.data.arrays.blocks import CPU_BLOCK_CELLS


@jax.tree_util.register_static
class Fixed(int):
    """A count that is compiled in, though it travels among arrays."""


@dataclass(frozen=True)
class Tuning:
    # Cells in a block, for up to 8 labels. A CPU is fastest while a block's intermediate results
    # stay in its cache; an accelerator needs enough work to hide the launch of each kernel.
    block_cells: int
    # Cells for each response, at most, unless many tasks have only one. Less padding takes more
    # buckets, and each costs seconds of compiling in every kernel. A CPU weighs that itself.
    most_padding: float
    # Restarts and held-out splits run under one vmap. On a CPU that slows the gathers down.
    vmaps: bool
    # Loops have a length that is known when compiling. A GPU stops for the host at every turn of
    # any other loop, while a CPU would only compile more often.
    fixed_loops: bool
    # Sums by worker go in the workers' order, so threads do not queue for a busy worker's row.
    sorts: bool
    # A further device is used only if each then has this many responses.
    responses_per_device: int
    # From so many cells, threads share a sweep. A shorter one is not worth a visit to the host.
    threaded_cells: float
    # Up to so many cells, a sample of the tasks is laid out in the shapes of all, and so compiles
    # nothing. That takes loops that skip the empty blocks, which still take memory.
    shared_cells: int
    # Schools of Thought compares workers in square tiles. These are the sides that it chooses
    # from, the most pairs and the most tiles in a call, and the answers that share one table.
    link_sides: tuple[int, ...]
    link_pairs: int
    link_tiles: int
    link_batch: int
    link_padding: float  # pairs computed for each that is needed, at most
    # Bytes that a fit may take on a device before it streams. None asks the device.
    memory: float | None = None

    def loop_length(self, count: int) -> int:
        """`count` as a kernel should get it, to loop so many times."""
        return Fixed(count) if self.fixed_loops else count


CPU = Tuning(
    block_cells=CPU_BLOCK_CELLS,
    most_padding=math.inf,
    vmaps=False,
    fixed_loops=False,
    sorts=False,
    responses_per_device=100_000,
    threaded_cells=2**20,
    shared_cells=2**25,
    link_sides=(4, 16, 64, 256, 512),
    link_pairs=2**22,
    link_tiles=2**10,
    link_batch=2**17,
    link_padding=math.inf,
)
ACCELERATOR = Tuning(
    block_cells=2**22,
    most_padding=1.75,
    vmaps=True,
    fixed_loops=True,
    sorts=True,
    responses_per_device=2**22,
    threaded_cells=math.inf,
    shared_cells=0,
    link_sides=(1, 2, 4, 16, 64, 256),
    link_pairs=2**26,
    link_tiles=2**20,
    link_batch=2**22,
    link_padding=1.25,
)

_forced: ContextVar[Tuning | None] = ContextVar("tuning", default=None)


def tuning_for(device: jax.Device) -> Tuning:
    return _forced.get() or (CPU if device.platform == "cpu" else ACCELERATOR)


@contextmanager
def forced(tuning: Tuning | None) -> Iterator[None]:
    """Use `tuning` on any device: to rehearse an accelerator's fit on a CPU, or to try others."""
    token = _forced.set(tuning)
    try:
        yield
    finally:
        _forced.reset(token)
