"""Checked responses as integer arrays, with the user's own ids kept beside them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from sdr_jax.data.arrays import threads
from sdr_jax.data.arrays.signatures import Signatures
from sdr_jax.notices import Notice


@dataclass(frozen=True)
class Responses:
    """One entry of `task`, `worker` and `label` per response, sorted by those three.

    Each is an int32 position in `tasks`, `workers` or `labels`. Those are sorted too, so the
    same rows in any order give the same arrays. Every task and worker has a response.
    """

    task: np.ndarray
    worker: np.ndarray
    label: np.ndarray
    tasks: pd.Index
    workers: pd.Index
    labels: pd.Index
    notices: tuple[Notice, ...] = ()
    # One entry per task, where the source has the column.
    text: pd.Series | None = None
    bundle: pd.Series | None = None
    # datetime64[s] in UTC, one entry per response and NaT where unknown, if the source has times.
    time: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.task)

    @property
    def n_tasks(self) -> int:
        return len(self.tasks)

    @property
    def n_workers(self) -> int:
        return len(self.workers)

    @property
    def n_labels(self) -> int:
        return len(self.labels)

    @cached_property
    def task_sizes(self) -> np.ndarray:
        """Responses per task."""
        changes = threads.where(
            lambda rows: self.task[1:][rows] != self.task[:-1][rows], len(self) - 1
        )
        return np.diff(changes, prepend=-1, append=len(self) - 1)

    @cached_property
    def worker_sizes(self) -> np.ndarray:
        """Responses per worker."""
        return threads.count(
            lambda rows: self.worker[rows], len(self), np.zeros(self.n_workers, int)
        )

    @cached_property
    def task_votes(self) -> np.ndarray:
        """int32 [task, label]: how many responses gave each label."""
        return self._count(self.task, self.n_tasks)

    @cached_property
    def worker_votes(self) -> np.ndarray:
        """[worker, label]: how many responses gave each label."""
        return self._count(self.worker, self.n_workers).astype(int)

    @cached_property
    def signatures(self) -> Signatures:
        return Signatures.of(self.task_sizes, self.worker, self.label, self.worker_votes)

    @cached_property
    def task_order(self) -> np.ndarray:
        """A shuffle of the tasks that depends on no name. Identical tasks are side by side."""
        return np.argsort(self.signatures.tasks)

    def spread_sample(self, share: float, among: np.ndarray | None = None) -> np.ndarray:
        """That share of the tasks, or of those marked in `among`, evenly along `task_order`."""
        if share >= 1:
            return np.arange(self.n_tasks) if among is None else np.flatnonzero(among)
        order = self.task_order if among is None else self.task_order[among[self.task_order]]
        return np.sort(order[np.arange(0, len(order) - 0.5, 1 / share).astype(np.intp)])

    def worker_lots(self, worker_votes: np.ndarray | None = None) -> np.ndarray:
        """From 0 to 1, and free of names. Given the votes of all parts of some data, the lots of
        the parts add up to those of the whole, less a whole number."""
        signatures = self.signatures
        if worker_votes is not None and not np.array_equal(worker_votes, self.worker_votes):
            signatures = Signatures.of(self.task_sizes, self.worker, self.label, worker_votes)

        def of_piece(rows: slice) -> np.ndarray:
            lots = signatures.lots(self.task[rows], self.label[rows])
            return np.bincount(self.worker[rows], lots, self.n_workers)

        return sum(threads.map_pieces(of_piece, len(self)), np.zeros(self.n_workers)) % 1

    def pieces(self, n_pieces: int) -> list[tuple[slice, slice]]:
        """Runs of tasks, each with the rows of its responses."""
        starts = np.r_[0, self.task_sizes.cumsum()]
        edges = np.linspace(0, self.n_tasks, min(n_pieces, self.n_tasks) + 1).astype(int).tolist()
        return [(slice(a, b), slice(starts[a], starts[b])) for a, b in pairwise(edges)]

    def by_task(self, values: np.ndarray) -> sparse.csr_array:
        """[task, worker], from a value for each response."""
        starts = np.r_[0, self.task_sizes.cumsum()].astype(np.min_scalar_type(-len(self) - 2**16))
        return sparse.csr_array((values, self.worker, starts), (self.n_tasks, self.n_workers))

    def of_tasks(self, tasks: np.ndarray) -> "Responses":
        """The responses to these tasks, given in order. Workers and labels keep their numbers."""
        sizes = self.task_sizes
        task = np.repeat(np.arange(len(tasks), dtype=np.int32), sizes[tasks])
        rows = np.arange(len(task)) + (sizes.cumsum()[tasks] - sizes[tasks].cumsum())[task]
        ids = self.tasks[tasks], self.workers, self.labels
        return Responses(task, self.worker[rows], self.label[rows], *ids, time=self._times(rows))

    def of_workers(self, chosen: np.ndarray) -> "Responses":
        """The responses of the workers marked True, without the tasks that then have none."""
        rows = chosen[self.worker]
        tasks, task = np.unique(self.task[rows], return_inverse=True)
        text, bundle = (one if one is None else one.iloc[tasks] for one in (self.text, self.bundle))
        worker = (chosen.cumsum(dtype=np.int32) - 1)[self.worker[rows]]
        ids = self.tasks[tasks], self.workers[chosen], self.labels
        codes = task.astype(np.int32), worker, self.label[rows]
        return Responses(*codes, *ids, self.notices, text, bundle, self._times(rows))

    def weighted_votes(self, weights: np.ndarray) -> np.ndarray:
        """[task, label]: the sum of the weights of the workers who gave each label."""
        cells = self.task.astype(np.intp) * self.n_labels + self.label
        sums = np.bincount(cells, weights[self.worker], self.n_tasks * self.n_labels)
        return sums.reshape(self.n_tasks, self.n_labels)

    def digest(self) -> str:
        """A hash of the ids and of every response."""
        digest = hashlib.sha256()
        for index in (self.tasks, self.workers, self.labels):
            digest.update(pd.util.hash_pandas_object(index).to_numpy())
        for codes in (self.task, self.worker, self.label):
            digest.update(np.ascontiguousarray(codes).data)
        digest.update(b"" if self.time is None else self.time.tobytes())
        return digest.hexdigest()

    def _times(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.time is None else self.time[rows]

    def _count(self, owner: np.ndarray, n_owners: int) -> np.ndarray:
        def cells(rows: slice) -> np.ndarray:
            cell = np.multiply(owner[rows], self.n_labels, dtype=np.intp)
            cell += self.label[rows]
            return cell

        counts = np.zeros(n_owners * self.n_labels, np.int32)
        return threads.count(cells, len(self), counts).reshape(n_owners, self.n_labels)
