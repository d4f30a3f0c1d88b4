"""What a response model must say, and what follows from that for the fit."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from sdr_jax.data.arrays.blocks import Block
from sdr_jax.models.hierarchical.prior import (
    Params,
    Scales,
    Term,
    expertise,
    has_opinions,
    log_softmax,
    on_opinions,
)
from sdr_jax.models.indexing import add_present, label_rows, stored, take
from sdr_jax.models.kernel import Leaf

# Log probabilities of responses, or expected counts of them. A case is the label given, unless a
# response model has a shorter form. A level is a point on a grid of difficulty.
Table = Float[Leaf, "worker case truth level"]

TINY = 1e-30


class Tally(NamedTuple):
    """Each worker's expected counts against their school's truths."""

    hits: Float[np.ndarray, " worker"]
    by_chance: Float[np.ndarray, " worker"]  # the hits that their mix of labels would get blindly
    mapped_hits: Float[np.ndarray, " worker"]  # if each truth's commonest response counted as right
    favourite_due: Float[np.ndarray, " worker"]  # tasks whose truth is their favourite label
    favourite_hits: Float[np.ndarray, " worker"]  # those of them on which they gave it
    # How far their responses follow the task, wherever they draw the line: 0 for not at all.
    association: Float[np.ndarray, " worker"]
    association_error: Float[np.ndarray, " worker"]


@dataclass(frozen=True)
class ResponseModel:
    """A subclass gives `suits`, `terms` and `logits`. The rest has defaults that follow from them.

    The NumPyro definition, the fit, the verdicts and predictions all go through this one object.
    """

    n_labels: int

    ordered: ClassVar[bool] = False  # for labels that are a scale, and only for those
    notice: ClassVar[str] = ""  # the code of one that tells the user of this choice

    def suits(self, n_workers: int, n_responses: int) -> bool:
        """Whether a fit of such data should use this model."""
        raise NotImplementedError

    def terms(self) -> dict[str, Term]:
        """Its parameters by name, beyond the expertise that every worker has."""
        raise NotImplementedError

    def logits(
        self, params: Params, scales: Scales, margin: Float[Leaf, "level worker"]
    ) -> Float[Leaf, "given truth level worker"]:
        """Unnormalised log P(label given | truth). `margin` is expertise less difficulty.

        The arrays are JAX's during a fit and NumPy's afterwards. The worker axis is last, which
        is the layout that vectorises.
        """
        raise NotImplementedError

    @property
    def per_label(self) -> int:
        """How many truths stand for each label. They are numbered label by label."""
        return 1

    @property
    def n_truths(self) -> int:
        return self.n_labels * self.per_label

    @property
    def table_shape(self) -> tuple[int, int]:
        """The cases and truths of a `Table`."""
        return self.n_labels, self.n_truths

    def log_probs(
        self, params: Params, scales: Scales, difficulty: Float[Leaf, "level #worker"]
    ) -> Float[Leaf, "given truth level worker"]:
        return log_softmax(
            stored(self.logits(params, scales, expertise(params, scales) - difficulty))
        )

    def table(
        self, params: Params, scales: Scales, difficulty: Float[Leaf, "level #worker"]
    ) -> Table:
        """`log_probs` with the worker first, so that a response reads one row."""
        return self.log_probs(params, scales, difficulty).transpose(3, 0, 1, 2)

    def full_table(self, params: Params, scales: Scales, levels: Float[Leaf, " level"]) -> Table:
        """`table` for these levels of difficulty and, if the model has them, for opinions."""
        table = self.table(params, scales, levels[:, None])
        if not has_opinions(params):
            return table
        opinion = self.table(on_opinions(params, self.terms()), scales, 0 * levels[:1, None])
        return (np if isinstance(table, np.ndarray) else jnp).concatenate([table, opinion], axis=-1)

    def look_up(self, table: Table, block: Block) -> Float[Array, "slot task truth*level"]:
        """Each response's entries in the table, for every truth and level."""
        rows = stored(table.reshape(len(table) * self.n_labels, -1))
        return stored(take(rows, stored(label_rows(block, self.n_labels))))

    def cell(self, label: Leaf, truth: Leaf) -> Leaf:
        """The position of a label and a truth among a worker's cases and truths."""
        return label * self.n_truths + truth

    def add_counts(
        self, counts: Table, block: Block, weights: Float[Array, "#slot task truth*level"]
    ) -> Table:
        """`look_up` transposed: add each response's posterior to its row."""
        rows = counts.reshape(len(counts) * self.n_labels, -1)
        rows = add_present(rows, block, weights, label_rows(block, self.n_labels))
        return rows.reshape(counts.shape)

    def hit_rates(self, chances: Table) -> Float[Leaf, "worker level #truth"]:
        """How often a response counts as right. `chances` is the exp of a table."""
        return chances.diagonal(axis1=1, axis2=2)

    def guess_rates(self) -> Float[np.ndarray, " truth"]:
        """The same for a pure guess."""
        return np.full(self.n_truths, 1 / self.n_labels)

    def misnamed(self, chances: Float[np.ndarray, "case truth"]) -> np.ndarray:
        """For each label, whether the fit uses it for tasks on which people hardly ever give it.

        A label that is rarely true is a free class, and EM may fill it with the hard tasks.
        """
        return np.zeros(self.n_labels, bool)

    def support(self, probas: Float[np.ndarray, "task label"], best: np.ndarray) -> np.ndarray:
        """The chance that each task's `best` label counts as right."""
        return np.take_along_axis(probas, best[:, None], 1)[:, 0]

    def near(self, chances: Float[Array, "school label level task"]) -> Array:
        """From the chance of each label, that of one which counts as the same answer."""
        return chances

    def respond(
        self, chances: Table, posterior: Float[Leaf, "worker truth level task"]
    ) -> Float[Leaf, "worker given level task"]:
        """The chance of each label, jointly with the level."""
        return (chances[..., None] * posterior[:, None]).sum(2)

    def tally(self, counts: Float[np.ndarray, "worker case truth"], given: np.ndarray) -> Tally:
        """`given` is each worker's count of each label."""
        truths, worker, favourite = counts.sum(1), np.arange(len(given)), given.argmax(1)
        # The commonest of several responses is flattered by chance.
        mapped = (counts.max(1) - 0.5 * np.sqrt(truths)).clip(0).sum(1)
        hits = np.einsum("wkk->w", counts)
        return tally_of(given, truths, hits, mapped, counts[worker, favourite, favourite])


def tally_of(
    given: np.ndarray,
    truths: np.ndarray,
    hits: np.ndarray,
    mapped: np.ndarray,
    favourite: np.ndarray,
) -> Tally:
    """The association is kappa as a share of the most that the worker's mix of labels allows.

    So someone who seldom says "yes", but is right whenever they do, scores 1.
    """
    n = given.sum(1)
    by_chance, most = (given * truths).sum(1) / n, np.minimum(given, truths).sum(1)
    room, avoidable = np.maximum(most - by_chance, 1e-3), (most - hits).clip(0) + 0.5
    # The more the mix of labels binds, the more a miss on one task forces one on another.
    pairing = 2 - room / np.maximum(n - by_chance, room)
    error = np.sqrt(pairing * avoidable * (1 - avoidable / (n + 1))) / room
    due = truths[np.arange(len(n)), given.argmax(1)]
    association = ((hits - by_chance) / room).clip(-1, 1)
    return Tally(hits, by_chance, mapped, due, favourite, association, error)
