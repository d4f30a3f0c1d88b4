"""How often workers disagree on the tasks that they share, against what chance would give.

No table has a cell for every two workers. Sums go by task, and pairs are found in small pieces.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import sparse

from sdr_jax.data import Responses
from sdr_jax.data.arrays.threads import map_threads
from sdr_jax.engine import Engine, pooled_sample

# Large data is sampled by task, down to so many responses for the typical worker, or in all.
_PER_WORKER = 300
_LEAST_SAMPLE = 2_000_000
_MOST_PAIRS = 50  # of responses to one task, for each response of a sample
_PAIRS_AT_ONCE = 4_000_000
_LARGEST_TASK = 2000  # responses. A larger one would add one shared task for a great many pairs
_LEAST_SHARED = 20  # tasks, for two workers to be compared


class Discord(NamedTuple):
    """Counts of pairs of responses to one task."""

    pairs: np.ndarray
    seen: np.ndarray  # that differ
    by_chance: np.ndarray  # that would, if each worker dealt out their own labels blindly

    @property
    def kappa(self) -> np.ndarray:
        """Cohen's, pooled. It is 0 where nothing could have differed."""
        return (self.by_chance - self.seen) / np.maximum(self.by_chance, 1e-6)

    @property
    def rate(self) -> np.ndarray:
        return self.seen / np.maximum(self.pairs, 1)

    def among(self, chosen: np.ndarray) -> "Discord":
        return Discord._make(counts[chosen].sum(dtype=float) for counts in self)


class Pairs(NamedTuple):
    """Pairs of workers who agree well, each in both orders."""

    one: np.ndarray
    other: np.ndarray
    discord: Discord


@dataclass(frozen=True)
class Overlap:
    """Responses as sparse matrices, with each worker's mix of labels."""

    responses: Responses
    mix: Float[np.ndarray, "worker label"]

    @classmethod
    def of(cls, responses: Responses, engine: Engine) -> "Overlap":
        """A sample of the fit's tasks, the same in all of its processes."""
        activity = engine.total(responses.worker_sizes)
        wanted = activity.sum() * _PER_WORKER / np.median(activity)
        share = max(wanted, _LEAST_SAMPLE) / activity.sum()
        return cls.of_all(pooled_sample(engine, responses, share))

    @classmethod
    def of_all(cls, responses: Responses) -> "Overlap":
        return cls(responses, responses.worker_votes / responses.worker_sizes.clip(1)[:, None])

    @cached_property
    def answered(self) -> sparse.csr_array:
        """[worker, task]"""
        return by_worker(self.responses, self.responses.task, self.responses.n_tasks)

    @cached_property
    def said(self) -> sparse.csr_array:
        """[worker, task and label]"""
        responses = self.responses
        cells = responses.task.astype(np.intp) * responses.n_labels + responses.label
        return by_worker(responses, cells, responses.n_tasks * responses.n_labels)

    def around(self, members: np.ndarray) -> "Overlap":
        """The tasks that any of these workers answered."""
        tasks = np.flatnonzero(np.bincount(self.answered[np.flatnonzero(members)].indices))
        return Overlap(self.responses.of_tasks(tasks), self.mix)

    def with_set(self, members: np.ndarray) -> Discord:
        """For each worker, against the members other than themselves."""
        members, said, mix = members.astype(np.float32), self.said, self.mix
        own, own_alike = self._with_self * members
        company = self._by_task.T @ (self._by_task @ (mix * members[:, None]))
        pairs, alike = company.sum(1).round() - own, said @ (members @ said) - own_alike
        blind = (mix * company).sum(1) - own * (mix**2).sum(1)
        return Discord(pairs, pairs - alike, pairs - blind)

    def close_pairs(self, least_kappa: float) -> Pairs:
        sizes = self.responses.task_sizes.astype(float)
        cost = (sizes**2 * (sizes <= _LARGEST_TASK)).sum()
        share = _MOST_PAIRS * max(len(self.responses), _LEAST_SAMPLE) / max(cost, 1)
        tasks = self.responses.spread_sample(share, among=sizes <= _LARGEST_TASK)
        part = (
            self if len(tasks) == len(sizes) else Overlap(self.responses.of_tasks(tasks), self.mix)
        )
        busy = np.flatnonzero(part.responses.worker_sizes >= _LEAST_SHARED)
        answered, said = part.answered[busy], part.said[busy]
        by_task, by_answer = answered.T.tocsr(), said.T.tocsr()

        def of_rows(rows: np.ndarray) -> list[np.ndarray]:
            shared = (answered[rows] @ by_task).tocoo()
            keep = (shared.data >= _LEAST_SHARED) & (rows[shared.row] != shared.col)
            row, column, n = shared.row[keep], shared.col[keep], shared.data[keep]
            alike = values_at(said[rows] @ by_answer, row, column) if len(n) else n
            one, other = busy[rows[row]], busy[column]
            found = Discord(
                n, n - alike, n * (1 - np.einsum("pk,pk->p", self.mix[one], self.mix[other]))
            )
            return [values[found.kappa >= least_kappa] for values in (one, other, *found)]

        piece = np.cumsum(answered @ sizes[tasks]) // _PAIRS_AT_ONCE
        pieces = np.split(np.arange(len(busy)), np.flatnonzero(np.diff(piece)) + 1)
        one, other, *found = map(np.concatenate, zip(*map_threads(of_rows, pieces), strict=True))
        return Pairs(one, other, Discord(*found))

    @cached_property
    def _by_task(self) -> sparse.csr_array:
        return self.responses.by_task(np.ones(len(self.responses)))

    @cached_property
    def _with_self(self) -> Float[np.ndarray, "2 worker"]:
        """Pairs of each worker's own responses: to one task, and of those alike."""
        return np.stack([one.power(2).sum(1) for one in (self.answered, self.said)])


def by_worker(responses: Responses, columns: np.ndarray, n_columns: int) -> sparse.csr_array:
    """Counts of responses by worker and column."""
    cells = np.ones(len(responses), np.float32), (responses.worker, columns)
    return sparse.csr_array(cells, shape=(responses.n_workers, n_columns))


def values_at(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    matrix.sort_indices()  # so that each is found by bisection
    return matrix[rows, columns]
