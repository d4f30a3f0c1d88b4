"""One block's tasks with everything about them summed out, given the workers' schools.

Given the schools, a task's likelihood is a product over schools, so the cost is linear in
responses, labels, levels of difficulty and schools.

Work on a task has the task axis last. Work on a response moves whole rows, which a CPU does several
times faster than single numbers or masks.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from sdr_jax.data.arrays.blocks import Block
from sdr_jax.models.hierarchical.prior import TaskPrior
from sdr_jax.models.hierarchical.response.base import TINY, ResponseModel, Table
from sdr_jax.models.indexing import add_by_worker, fold_slots, stored, take

_IMPOSSIBLE = -1e30


class Posterior(NamedTuple):
    log_likelihood: Float[Array, " task"]
    closed: Float[Array, "truth level task"]  # jointly with being closed
    open: Float[Array, "level task"]
    within: Float[Array, "school truth level task"]  # given that it is open, and its level

    @property
    def by_school(self) -> Float[Array, "school truth level task"]:
        return self.closed[None] if len(self.within) == 1 else self.closed + self.open * self.within


def with_nobody(table: Table) -> Table:
    """One more worker, whose responses say nothing. Those that must not count read this row."""
    return jnp.concatenate([table, jnp.zeros_like(table[:1])])


def school_evidence(
    response: ResponseModel,
    table: Table,
    school: Int[Array, " worker"],
    n_schools: int,
    block: Block,
) -> Float[Array, "school truth level task"]:
    """The log likelihood of each school's responses to each task. `table` is `with_nobody`."""

    def add(sums: list[Array], part: Block) -> list[Array]:
        own = take(school, part.worker) if n_schools > 1 else 0

        def of_school(number: int) -> Array:
            worker = jnp.where(part.present & (own == number), part.worker, len(table) - 1)
            return response.look_up(table, part._replace(worker=worker)).sum(0)

        return [old + of_school(number) for number, old in enumerate(sums)]

    width, n_levels = len(block.gold), table.shape[-1]
    zeros = jnp.zeros((width, response.n_truths * n_levels), jnp.float32)
    sums = fold_slots(add, [zeros] * n_schools, block)
    return stored(jnp.stack([total.T for total in sums]).reshape(n_schools, -1, n_levels, width))


def task_posterior(
    evidence: Float[Array, "school truth level task"],
    prior: TaskPrior,
    gold: Int[Array, " task"],
    per_label: int,
    queue: Float[Array, "label task"] | None = None,
) -> Posterior:
    """A gold answer says that the task is closed, and has that truth.

    `queue` is the log likelihood of a closed task's going to these workers, given its label.
    """
    label = jnp.arange(evidence.shape[1])[:, None] // per_label
    outside = _IMPOSSIBLE * ((gold >= 0) & (gold != label))
    outside += 0 if queue is None else queue.repeat(per_label, axis=0)
    closed = (
        evidence.sum(0)
        + (prior.closed_truth[:, None] + outside)[:, None]
        + prior.closed_level[:, None]
    )
    peak = closed.max((0, 1))
    if len(evidence) == 1:
        weights = _exp(closed - peak)
        total = stored(weights.sum((0, 1)))
        never = jnp.zeros_like(evidence)
        return Posterior(peak + jnp.log(total), weights / total, never[0, 0], never)

    own = evidence + prior.open_truth[..., None, None]
    own_peak = own.max(1, keepdims=True)
    own_weights = _exp(own - own_peak)
    own_total = stored(own_weights.sum(1, keepdims=True))
    is_open = stored(own_peak + jnp.log(own_total)).sum((0, 1)) + prior.open_level[:, None]
    is_open += _IMPOSSIBLE * (gold >= 0)
    peak = jnp.maximum(peak, is_open.max(0))
    closed, is_open = _exp(closed - peak), _exp(is_open - peak)
    total = stored(closed.sum((0, 1)) + is_open.sum(0))
    return Posterior(
        peak + jnp.log(total), closed / total, is_open / total, own_weights / own_total
    )


def add_counts(
    response: ResponseModel,
    counts: Table,
    posterior: Posterior,
    school: Int[Array, " worker"],
    block: Block,
) -> Table:
    """Expected counts: a response counts under its own school's truth."""
    rows = _as_rows(posterior.by_school)

    def add(counts: Table, part: Block) -> Table:
        own = rows if len(rows) == 1 else _rows_of(rows, take(school, part.worker))
        return response.add_counts(counts, part, own)

    return fold_slots(add, counts, block)


def add_switch_gains(
    response: ResponseModel,
    gains: tuple[Float[Array, " worker"], ...],
    chances: Table,
    posterior: Posterior,
    school: Int[Array, " worker"],
    block: Block,
) -> tuple[Array, ...]:
    """The change in log likelihood if one worker alone moved on by one school, by two, and so on.

    For a response, the ratio of likelihoods is the posterior mean of P(response | the new
    school's truth) / P(response | its own school's truth). That is 1 on a closed task, and
    factorises on an open one. Drawing the truths first instead would leave a busy worker stuck,
    since the truths would follow that worker's own responses.
    """
    n_schools, n_truths, *_ = posterior.within.shape
    within, is_open = _as_rows(posterior.within), stored(posterior.open.T)
    is_closed = stored(1 - posterior.open.sum(0))

    def add(gains: tuple[Array, ...], part: Block) -> tuple[Array, ...]:
        likelihoods, own = response.look_up(chances, part), take(school, part.worker)

        def truths(shift: int) -> Array:
            return _rows_of(within, (own + shift) % n_schools)

        def mean(terms: Array) -> Float[Array, "slot task level"]:
            return stored(terms.reshape(*own.shape, n_truths, -1).sum(2))

        without = is_open * mean(truths(0) / likelihoods)

        def gain(shift: int) -> Array:
            ratio = is_closed + (without * mean(truths(shift) * likelihoods)).sum(2)
            return stored(jnp.log(stored(jnp.maximum(ratio, TINY))) * part.present)

        return tuple(add_by_worker(old, part, gain(by)) for by, old in enumerate(gains, start=1))

    return fold_slots(add, gains, block)


def _exp(logs: Array) -> Array:
    """Fused with the sums around it, it would not vectorise."""
    return stored(jnp.exp(stored(logs)))


def _as_rows(values: Float[Array, "school truth level task"]) -> Float[Array, "school task row"]:
    return stored(values).reshape(len(values), -1, values.shape[-1]).swapaxes(1, 2)


def _rows_of(
    rows: Float[Array, "school task row"], school: Int[Array, "slot task"]
) -> Float[Array, "slot task row"]:
    n_schools, width, _ = rows.shape
    row = school * width + jnp.arange(width, dtype=jnp.int32)
    return stored(take(rows.reshape(n_schools * width, -1), stored(row)))
