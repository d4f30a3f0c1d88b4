"""The response model for many labels or workers: a slip goes to any other label alike.

Its table has two cases, any one slip and a hit, whatever the truth. So it overrides every method
that reads a table, and costs nothing per pair of labels.
"""

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from sdr_jax.data.arrays.blocks import Block
from sdr_jax.models.hierarchical.prior import Params, Scales, Term, expertise, log_softmax
from sdr_jax.models.hierarchical.response.base import (
    ResponseModel,
    Table,
    Tally,
    tally_of,
)
from sdr_jax.models.indexing import add_present, stored, take
from sdr_jax.models.kernel import Leaf


@dataclass(frozen=True)
class EvenSlips(ResponseModel):
    notice = "even-slips"

    def suits(self, n_workers: int, n_responses: int) -> bool:
        return True

    def terms(self) -> dict[str, Term]:
        return {}

    def logits(self, params: Params, scales: Scales, margin: Leaf) -> Leaf:
        return np.eye(self.n_labels, dtype=np.float32)[..., None, None] * margin

    @property
    def table_shape(self) -> tuple[int, int]:
        return 2, 1

    def table(self, params: Params, scales: Scales, difficulty: Leaf) -> Table:
        margin = expertise(params, scales) - difficulty
        is_hit = np.arange(2, dtype=np.float32)[:, None, None]
        log_labels = (1 - is_hit) * math.log(max(self.n_labels - 1, 1))  # how many each case has
        log_probs = log_softmax(is_hit * margin + log_labels) - log_labels
        return log_probs.transpose(2, 0, 1)[:, :, None]

    def look_up(self, table: Table, block: Block) -> Array:
        own = stored(take(table[:, :, 0], stored(block.worker)))
        rows = jnp.where(self._is_truth(block), own[:, :, 1:], own[:, :, :1])
        return rows.reshape(*block.worker.shape, -1)

    def cell(self, label: Leaf, truth: Leaf) -> Leaf:
        return (label == truth).astype(np.int32)

    def add_counts(self, counts: Table, block: Block, weights: Array) -> Table:
        weights = weights.reshape(*weights.shape[:2], self.n_labels, -1)
        hits = (weights * self._is_truth(block)).sum(2)
        by_case = jnp.stack([weights.sum(2) - hits, hits], 2).reshape(*block.worker.shape, -1)
        rows = add_present(counts.reshape(len(counts), -1), block, by_case, block.worker)
        return rows.reshape(counts.shape)

    def hit_rates(self, chances: Table) -> Leaf:
        return chances[:, 1].transpose(0, 2, 1)

    def respond(self, chances: Table, posterior: Leaf) -> Leaf:
        slip, hit = chances[:, 0, ..., None], chances[:, 1, ..., None]
        return posterior * hit + (posterior.sum(1, keepdims=True) - posterior) * slip

    def tally(self, counts: np.ndarray, given: np.ndarray) -> Tally:
        """Nothing is kept by truth, so each worker's tasks are taken to have the crowd's mix."""
        hits, truths = counts[:, 1, 0], counts.sum(1) * given.sum(0) / given.sum()
        due = truths[np.arange(len(given)), given.argmax(1)]
        return tally_of(given, truths, hits, hits, np.minimum(hits, due))

    def _is_truth(self, block: Block) -> Bool[Array, "slot task truth 1"]:
        return (block.label[..., None] == jnp.arange(self.n_labels))[..., None]
