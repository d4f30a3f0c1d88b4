"""The response model for ordered labels: a task has a position, and near misses are likeliest.

A truth is one of several positions within a label, so a task can lie between 3 and 4. Each worker
sees every position shifted their own way, and has favourite labels too.
"""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from sdr_jax.models.hierarchical.prior import Params, Scales, Term
from sdr_jax.models.hierarchical.response.base import ResponseModel, Table, Tally
from sdr_jax.models.indexing import stored
from sdr_jax.models.kernel import Leaf

_POSITIONS = 21  # at least: finer than the mean of a hundred ratings can be known
_STRETCH = 3.0  # past the first and last label, so that a task can be all but unanimous there
_SHIFT = 0.6  # steps of the scale, for each unit of `bias_scale`
_FAVOURITES = 0.6  # of `bias_scale`: the shift explains most of what favourite labels would
_MOST_CONFUSED = 11  # labels. On a longer scale, distance says all that confusions could
_SMOOTHING = 0.5  # steps within which the cost of a miss is quadratic. Beyond, it is linear


@dataclass(frozen=True)
class Scale(ResponseModel):
    ordered = True

    @property
    def per_label(self) -> int:
        return -(-_POSITIONS // self.n_labels)

    @property
    def positions(self) -> Float[np.ndarray, " truth"]:
        """In steps from the first label."""
        return (np.arange(self.n_truths, dtype=np.float32) + 0.5) / self.per_label - 0.5

    def suits(self, n_workers: int, n_responses: int) -> bool:
        return True

    def terms(self) -> dict[str, Term]:
        n_labels = self.n_labels
        own = {"bias": Term((n_labels,), per_worker=True), "shift": Term(per_worker=True)}
        if n_labels <= _MOST_CONFUSED:
            own["confusion"] = Term((n_labels, n_labels), per_worker=True)
            # The crowd only finds some labels easier. With confusions of its own, a common label
            # could stand for the whole upper end of the scale, and the rare ones there die out.
            own["ease"] = Term((n_labels,))
        return own | {"spread": Term(), "stretch": Term(), "tails": Term()}

    def logits(self, params: Params, scales: Scales, margin: Leaf) -> Leaf:
        inside = self.positions.clip(0, self.n_labels - 1)
        label = np.float32(np.arange(self.n_truths) // self.per_label)
        # Ratings of taste fall anywhere on a scale, and right answers at its labels.
        positions = label + _share(1 + params["spread"]) * (inside - label)
        positions += _share(params["stretch"]) * _STRETCH * (self.positions - inside)
        # A long scale has the same reach as one of five labels, in finer steps.
        step = max((self.n_labels - 1) / 4, 1)
        seen = positions[:, None] / step + _SHIFT * scales.bias_scale * params["shift"]
        miss = np.arange(self.n_labels, dtype=np.float32)[:, None, None] / step - seen
        distance, tails = (
            _rounded_distance(miss) / float(_rounded_distance(1.0)),
            _share(params["tails"]),
        )
        cost = (1 - tails) * distance + tails * 2 * distance / (1 + distance)
        habits = _FAVOURITES * scales.bias_scale * params["bias"][:, None]
        if "confusion" in params:
            easier = np.eye(self.n_labels, dtype=np.float32) * params["ease"]
            confusion = easier[..., None] + params["confusion"]
            own = confusion.repeat(self.per_label, axis=1)
            habits = habits + scales.confusion_scale * own
        # A hard task makes the ratings random. It never turns the scale upside down.
        sharpness = (margin + _hypot(margin, 1)) / 2
        sharpness = stored(sharpness + np.zeros((self.n_truths, 1, 1), np.float32))
        return habits[:, :, None] - stored(cost)[:, :, None] * sharpness

    def credit(self, positions: np.ndarray) -> Float[np.ndarray, "given position"]:
        """1 for a response within a quarter of the scale, falling to 0 at half of it."""
        last = self.n_labels - 1
        distance = np.abs(np.arange(self.n_labels)[:, None] - positions.clip(0, last))
        return (2 - 4 * distance / max(last, 1)).clip(0, 1).astype(np.float32)

    def hit_rates(self, chances: Table) -> Leaf:
        return (chances * self.credit(self.positions)[..., None]).sum(1).transpose(0, 2, 1)

    def guess_rates(self) -> np.ndarray:
        return self.credit(self.positions).mean(0)

    def support(self, probas: np.ndarray, best: np.ndarray) -> np.ndarray:
        return np.einsum("tk,kt->t", probas, self.credit(np.arange(self.n_labels))[:, best])

    def near(self, chances: Array) -> Array:
        return (self.credit(np.arange(self.n_labels))[..., None, None] * chances[:, None]).sum(2)

    def tally(self, counts: np.ndarray, given: np.ndarray) -> Tally:
        """Hits earn `credit`, and the association is the correlation with the positions."""
        exact = super().tally(
            counts.reshape(len(counts), self.n_labels, self.n_labels, -1).sum(3), given
        )
        n, credit = counts.sum((1, 2)), self.credit(self.positions)
        joint = counts / n[:, None, None]
        labels, truths = joint.sum(2), joint.sum(1)
        x = np.arange(self.n_labels) - (labels @ np.arange(self.n_labels))[:, None]
        y = self.positions - (truths @ self.positions)[:, None]
        spread = np.sqrt((labels * x**2).sum(1) * (truths * y**2).sum(1))
        correlation = np.einsum("wgt,wg,wt->w", joint, x, y) / np.maximum(spread, 1e-9)
        # Few responses apart from a favourite label show little, however many there are in all.
        telling = np.minimum(n, 4 * n * (1 - labels.max(1))) + 1e-3
        return exact._replace(
            hits=np.einsum("wgt,gt->w", counts, credit),
            by_chance=n * np.einsum("wg,gt,wt->w", labels, credit, truths),
            association=correlation,
            association_error=np.sqrt((1 - correlation**2).clip(0.2) / telling),
        )


def _share(value: Leaf) -> Leaf:
    """From 0 to 1."""
    return (1 + value / _hypot(value, 1)) / 2


def _rounded_distance(miss: Leaf) -> Leaf:
    return _hypot(miss, _SMOOTHING) - _SMOOTHING


def _hypot(value: Leaf, constant: float) -> Leaf:
    """For NumPy and JAX alike. As a power, its gradient would take ten times as long."""
    return (jnp if isinstance(value, Array) else np).sqrt(value**2 + constant**2)
