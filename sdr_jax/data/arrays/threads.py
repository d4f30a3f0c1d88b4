"""NumPy on all cores: long arrays are cut into pieces, and each piece goes to a thread.

NumPy releases the GIL while it works. Pieces help on one core too, because indexing and counting
widen their int32 input to 64 bits, and a piece's copy stays in the cache.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")

PIECE = 2**18  # rows


def thread_count() -> int:
    """As many as Arrow uses: one a core, unless OMP_NUM_THREADS says fewer."""
    return pa.cpu_count()


def map_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    if len(items) < 2 or thread_count() < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(function, items))


def map_pieces(function: Callable[[slice], Result], n_rows: int) -> list[Result]:
    """Call a function on each piece of `range(n_rows)`. The results are in order."""
    starts = range(0, n_rows, PIECE)
    return map_threads(function, [slice(at, min(at + PIECE, n_rows)) for at in starts])


def fill(out: np.ndarray, function: Callable[[slice], np.ndarray]) -> np.ndarray:
    """Set `out[rows] = function(rows)` for each piece of rows, and return `out`."""

    def fill_piece(rows: slice) -> None:
        out[rows] = function(rows)

    map_pieces(fill_piece, len(out))
    return out


def where(condition: Callable[[slice], np.ndarray], n_rows: int) -> np.ndarray:
    """The rows for which a condition holds."""
    found = map_pieces(lambda rows: np.flatnonzero(condition(rows)) + rows.start, n_rows)
    return np.concatenate(found) if found else np.empty(0, np.intp)


def take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]`, for a vector of positions or a mask."""
    if rows.dtype != bool:
        return fill(np.empty(len(rows), values.dtype), lambda piece: values.take(rows[piece]))
    starts = np.cumsum([0, *map_pieces(lambda piece: np.count_nonzero(rows[piece]), len(rows))])
    out = np.empty(starts[-1], values.dtype)

    def copy(piece: slice) -> None:
        number = piece.start // PIECE
        out[starts[number] : starts[number + 1]] = values[piece][rows[piece]]

    map_pieces(copy, len(rows))
    return out


def count(bins_of: Callable[[slice], np.ndarray], n_rows: int, counts: np.ndarray) -> np.ndarray:
    """Add 1 to `counts` at each row's bin, and return `counts`."""
    lock = threading.Lock()

    def add(rows: slice) -> None:
        bins = bins_of(rows)
        low, high = int(bins.min()), int(bins.max()) + 1
        if high - low > 4 * len(bins):  # A histogram of this piece would be mostly zeros.
            with lock:
                np.add.at(counts, bins, counts.dtype.type(1))
        else:
            found = np.bincount(bins - low if low else bins)
            with lock:
                counts[low:high] += found

    map_pieces(add, n_rows)
    return counts


def occurring(bins_of: Callable[[slice], np.ndarray], n_rows: int, n_bins: int) -> np.ndarray:
    """Which bins have a row. Rows whose bin is -1 are passed over."""
    seen = np.zeros(n_bins + 1, bool)

    def mark(rows: slice) -> None:
        if n_bins > PIECE:
            seen[bins_of(rows).astype(np.intp, copy=False)] = True
        elif not seen[:-1].all():
            own = np.zeros_like(seen)  # Threads that write to one small table stall each other.
            own[bins_of(rows).astype(np.intp, copy=False)] = True
            seen[own] = True

    map_pieces(mark, n_rows)
    return seen[:-1]


def sort(keys: np.ndarray) -> None:
    """Sort in place: split at medians until each thread has a part, then sort the parts."""

    def is_sorted(rows: slice) -> bool:
        return bool((keys[1:][rows] >= keys[:-1][rows]).all())

    def halves(part: np.ndarray) -> list[np.ndarray]:
        part.partition(middle := len(part) // 2)
        return [part[:middle], part[middle:]]

    if all(map_pieces(is_sorted, len(keys) - 1)):
        return
    parts = [keys]
    while len(parts) < thread_count() and len(parts[0]) > PIECE:
        parts = [half for pair in map_threads(halves, parts) for half in pair]
    map_threads(np.ndarray.sort, parts)
