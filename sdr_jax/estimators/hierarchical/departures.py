"""Which workers depart together from what is expected of them.

If one school explains the data, workers depart from it independently, while the members of a
school depart together. That shows as an eigenvector of the products of their residuals, whose
eigenvalue stands out from the noise. It says whether to search for schools, and where to start.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import softmax

from sdr_jax.data import Responses
from sdr_jax.data.arrays.threads import PIECE, map_threads
from sdr_jax.estimators.hierarchical.crowd import Crowd
from sdr_jax.models.hierarchical.prior import LEVEL_WEIGHTS, log_label_mix
from sdr_jax.models.hierarchical.response.base import Table

_STANDS_OUT = 1.2  # an eigenvalue, over the largest that noise gives
_CELLS_AT_ONCE = 2**20


class Axes(NamedTuple):
    """Workers on the same side of an axis tend to depart in the same way."""

    places: Float[np.ndarray, "axis worker"]
    values: Float[np.ndarray, " axis"]  # the eigenvalues, from the largest down


@dataclass(frozen=True)
class Departures:
    responses: Responses
    residuals: Float[np.ndarray, "contrast response"]

    @classmethod
    def from_vote(cls, responses: Responses) -> "Departures":
        shares = (responses.task_votes / responses.task_sizes[:, None]).astype(np.float32)
        return cls(responses, _residuals(responses.label, shares[responses.task]))

    @classmethod
    def from_fit(cls, responses: Responses, crowd: Crowd) -> "Departures":
        """`crowd` has one school."""
        table = crowd.response.table(crowd.params, crowd.scales, crowd.scales.levels()[:, None])
        logs = np.ascontiguousarray(table, np.float32)
        chances = np.ascontiguousarray(np.moveaxis(np.exp(logs), 0, -1))
        cells = len(responses) * max(table[0].size, 3 * crowd.response.n_truths)
        n_pieces = min(cells // _CELLS_AT_ONCE + 1, responses.n_tasks)

        def of_piece(piece: tuple[slice, slice]) -> np.ndarray:
            tasks, rows = piece
            sizes, worker = responses.task_sizes[tasks], responses.worker[rows]
            posterior = _posterior(crowd, logs, sizes, worker, responses.label[rows])
            expected = _expected(crowd, chances.take(worker, -1), posterior.repeat(sizes, -1))
            return _residuals(responses.label[rows], expected)

        return cls(responses, np.hstack(map_threads(of_piece, responses.pieces(n_pieces))))

    def axes(self, n_axes: int) -> Axes:
        return self._spectrum(n_axes, np.ones(self.responses.n_tasks, np.float32))

    def signals(self, axes: Axes) -> Float[np.ndarray, " axis"]:
        """The signal-to-noise ratio of each axis that stands out. It grows as √ responses.

        Counting half of the tasks against the others leaves the noise as it is, and no signal.
        """
        signs = np.ones(self.responses.n_tasks, np.float32)
        signs[self.responses.task_order[::2]] = -1
        ratios = axes.values / max(self._spectrum(1, signs).values[0], 1e-9)
        ratios = ratios[ratios > _STANDS_OUT]
        return ratios + np.sqrt(ratios**2 - 1)  # as for a spike in a Wigner matrix

    def _spectrum(self, n_axes: int, signs: np.ndarray) -> Axes:
        responses, n_workers = self.responses, self.responses.n_workers
        own = np.bincount(responses.worker, self._squares * signs[responses.task], n_workers)
        # Unscaled, the noise of the busiest would lead. Fully scaled, that of the lightest would.
        scale = (self._variance + self._variance.mean()) ** -0.25
        # On tasks harder than the fit allows, everyone departs together. That is no school.
        everyone = scale * self._variance / np.linalg.norm(scale * self._variance)

        each = map_threads if len(responses) > PIECE else map

        def contrast(x: np.ndarray) -> np.ndarray:
            return x - everyone * (everyone * x).sum()

        def multiply(vector: np.ndarray) -> np.ndarray:
            x = (scale * contrast(vector.ravel())).astype(np.float32)
            products = sum(each(lambda pair: pair[1] @ (signs * (pair[0] @ x)), self._matrices))
            return contrast(scale * (products - own * x)) + vector.ravel()  # so never singular

        product = LinearOperator((n_workers, n_workers), multiply, dtype=float)
        start = responses.worker_lots() - 0.5
        values, vectors = eigsh(product, min(n_axes, n_workers - 1), which="LA", v0=start, tol=1e-2)
        vectors *= np.sign((vectors**3).sum(0))
        return Axes(vectors.T[::-1], values[::-1] - 1)

    @cached_property
    def _squares(self) -> np.ndarray:
        return np.einsum("cr,cr->r", self.residuals, self.residuals)

    @cached_property
    def _variance(self) -> np.ndarray:
        """Of each worker's products with all others."""
        responses, squares = self.responses, self._squares
        others = np.bincount(responses.task, squares)[responses.task] - squares
        return np.bincount(responses.worker, squares * others.clip(0), responses.n_workers) + 1e-9

    @cached_property
    def _matrices(self) -> list[tuple[sparse.coo_array, sparse.coo_array]]:
        """For each contrast, [task, worker] and its transpose. Short rows are quickest as COO."""
        each = (self.responses.by_task(one).tocoo(copy=False) for one in self.residuals)
        return [(one, one.T) for one in each]


def _residuals(labels: np.ndarray, expected: np.ndarray) -> Float[np.ndarray, "contrast response"]:
    """A response's residuals sum to 0, so they take one row fewer than there are labels."""
    contrasts = linalg.helmert(expected.shape[1]).astype(np.float32)
    return contrasts.take(labels, 1) - np.einsum("cg,rg->cr", contrasts, expected, order="C")


def _posterior(
    crowd: Crowd, logs: Table, sizes: np.ndarray, worker: np.ndarray, label: np.ndarray
) -> Float[np.ndarray, "truth level task"]:
    response = crowd.response
    cells = response.cell(label, np.arange(response.n_truths)[:, None])
    cells = cells + worker * np.prod(response.table_shape)
    each = logs.reshape(-1, len(LEVEL_WEIGHTS)).take(cells, 0)
    joint = np.add.reduceat(each, sizes.cumsum() - sizes, axis=1).swapaxes(1, 2).copy()
    joint += log_label_mix(crowd.params, response.per_label)[:, None, None]
    return softmax(joint + np.log(LEVEL_WEIGHTS)[:, None], axis=(0, 1))


def _expected(
    crowd: Crowd,
    chances: Float[np.ndarray, "case truth level response"],
    posterior: Float[np.ndarray, "truth level response"],
) -> Float[np.ndarray, "response label"]:
    """What each response might have been. NumPy's loops follow memory, where responses are last."""
    views = np.moveaxis(chances, -1, 0), np.moveaxis(posterior, -1, 0)[..., None]
    return crowd.response.respond(*views).sum((2, 3))
