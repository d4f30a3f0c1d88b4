"""What a fitted Hierarchical SDR says about each task, averaged over draws of the schools.

All of it is computed where the blocks are, so only a few numbers a task come back to the host.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from sdr_jax.data.arrays.blocks import Block
from sdr_jax.models.hierarchical import inference
from sdr_jax.models.hierarchical.density import QUEUE, Density
from sdr_jax.models.hierarchical.prior import Params, Scales
from sdr_jax.models.hierarchical.response.base import ResponseModel, Table
from sdr_jax.models.indexing import add_at, take
from sdr_jax.models.kernel import Leaf


class DifficultyGrid(NamedTuple):
    """A finer grid than the fit's."""

    levels: Float[Leaf, " level"]
    log_weights: Float[Leaf, " level"]  # the prior
    # From the prior to this data's own distribution. It moves difficulty, and never a label.
    reweighting: Float[Leaf, " level"]
    slip_rates: Float[Leaf, "level truth"]  # of the average worker
    hard_shares: Float[Leaf, "level truth"]  # how much of each level's range counts as hard


class SummaryInputs(NamedTuple):
    params: Params
    scales: Scales
    grid: DifficultyGrid
    schools: Int[Leaf, "draw worker"]
    n_draws: int  # of those, the first so many are used
    # True for new tasks. They have not informed the draws, so each is weighted by its likelihood.
    weighs_draws: bool
    vote_weights: Float[Leaf, " worker"]
    occupied: Bool[Leaf, " school"]  # a school without workers holds no answer
    # Each school's mean chances of responses, times its share of the crowd.
    crowd_chances: Table
    ratings: Float[Leaf, "school truth level"]  # what each school adds to the crowd's mean rating


class Marginals(NamedTuple):
    truths: Float[Array, "school truth task"]
    votes: Float[Array, "school label task"]  # weighted
    levels: Float[Array, "level task"]
    # The rest are split by level, and sum to the whole.
    shares: Float[Array, "label level task"]
    squares: Float[Array, "level task"]  # the expected square of the crowd's mean rating
    divided: Float[Array, "level task"]  # the chance that not all schools hold the same truth
    extra_answers: Float[Array, "level task"]  # the expected number of distinct truths, less one


class TaskSummary(NamedTuple):
    """The task axis is last in a block, and first once the blocks are joined."""

    answers: Float[Leaf, "school label task"]  # the posterior
    # Weighted. Other schools' votes count as far as the task is not divided.
    votes: Float[Leaf, "school label task"]
    truths: Float[Leaf, "school truth task"]
    shares: Float[Leaf, "label task"]
    mean_square: Float[Leaf, " task"]  # of the mean of `ratings`
    levels: Float[Leaf, "level task"]
    mean_level: Float[Leaf, " task"]
    difficulty: Float[Leaf, " task"]
    subjectivity: Float[Leaf, " task"]
    p_hard: Float[Leaf, " task"]
    p_subjective: Float[Leaf, " task"]


@dataclass(frozen=True)
class SummaryKernel:
    density: Density

    @property
    def response(self) -> ResponseModel:
        return self.density.response

    @property
    def n_schools(self) -> int:
        return self.density.n_schools

    def work(self, n_cells: int) -> float:
        """Two passes, over twice the fit's levels, and with schools over many draws."""
        return (4 if self.n_schools == 1 else 80) * n_cells * self.response.n_truths

    def prepare(self, shared: SummaryInputs) -> tuple[SummaryInputs, Table]:
        table = self.density.responses(shared.params, shared.scales, shared.grid.levels)
        return shared, inference.with_nobody(table)

    def task_results(
        self, view: tuple[SummaryInputs, Table], local: None, block: Block
    ) -> TaskSummary:
        inputs, table = view
        grid, found = inputs.grid, self._averaged(inputs, table, block)
        reweighting = grid.reweighting[:, None] / (grid.reweighting[:, None] * found.levels).sum(0)
        levels, divided = reweighting * found.levels, reweighting * found.divided

        def expected(values: Float[Array, "level truth"], levels: Array) -> Array:
            return (values[..., None] * levels[:, None] * found.truths[0]).sum((0, 1))

        return TaskSummary(
            answers=self._by_label(found.truths),
            votes=found.votes + (1 - found.divided.sum(0)) * (found.votes.sum(0) - found.votes),
            truths=found.truths,
            shares=(reweighting * found.shares).sum(1),
            mean_square=(reweighting * found.squares).sum(0),
            levels=levels,
            mean_level=(grid.levels[:, None] * levels[: len(grid.levels)]).sum(0),
            difficulty=expected(grid.slip_rates, levels),
            subjectivity=1 + (reweighting * found.extra_answers).sum(0),
            p_hard=expected(grid.hard_shares, levels - divided).clip(0, 1),
            p_subjective=divided.sum(0).clip(0, 1),
        )

    def _averaged(self, inputs: SummaryInputs, table: Table, block: Block) -> Marginals:
        @jax.jit  # traced once, for both its shapes and its use
        def given(school: Array) -> tuple[Marginals, Array]:
            return self._marginals(inputs, table, school, block)

        def add(draw: Array, carry: tuple[Marginals, Array]) -> tuple[Marginals, Array]:
            (mean, log_total), (new, log_likelihood) = carry, given(inputs.schools[draw])
            log_weight = jnp.where(inputs.weighs_draws, log_likelihood, 0)
            log_total = jnp.logaddexp(log_total, log_weight)
            share = jnp.exp(log_weight - log_total)
            return jax.tree.map(lambda old, one: old + share * (one - old), mean, new), log_total

        if self.n_schools == 1:
            return given(inputs.schools[0])[0]
        zeros, none = jax.tree.map(jnp.zeros_like, given.eval_shape(inputs.schools[0]))
        return lax.fori_loop(0, inputs.n_draws, add, (zeros, none - jnp.inf))[0]

    def _marginals(
        self, inputs: SummaryInputs, table: Table, school: Array, block: Block
    ) -> tuple[Marginals, Float[Array, " task"]]:
        evidence = inference.school_evidence(self.response, table, school, self.n_schools, block)
        truths = self.density.truths(inputs.params, inputs.grid.log_weights)
        posterior = self.density.posterior(evidence, truths, block.gold, block.of_tasks.get(QUEUE))
        is_open, within = posterior.open, self._by_label(posterior.within)
        all_alike, n_answers = _answers(within, self.response.near(within), inputs.occupied)
        marginals = Marginals(
            truths=posterior.by_school.sum(2),
            votes=self._votes(take(inputs.vote_weights, block.worker), school, block),
            shares=self.response.respond(inputs.crowd_chances, posterior.by_school).sum(0),
            squares=_second_moment(posterior, inputs.ratings),
            levels=posterior.closed.sum(0) + is_open,
            divided=is_open * jax.nn.relu(1 - all_alike),
            extra_answers=is_open * jax.nn.relu(n_answers - 1),
        )
        return marginals, posterior.log_likelihood

    def _by_label(
        self, truths: Float[Array, "school truth ... task"]
    ) -> Float[Array, "school label ... task"]:
        return truths.reshape(len(truths), self.response.n_labels, -1, *truths.shape[2:]).sum(2)

    def _votes(
        self, weights: Array, school: Array, block: Block
    ) -> Float[Array, "school label task"]:
        n_labels, width = self.response.n_labels, len(block.gold)
        row = take(school, block.worker) * n_labels + block.label
        votes = jnp.zeros(self.n_schools * n_labels * width, jnp.float32)
        votes = add_at(
            votes, row * width + jnp.arange(width, dtype=jnp.int32), weights * block.present
        )
        return votes.reshape(self.n_schools, n_labels, width)


def _answers(
    within: Float[Array, "school label level task"], near: Array, occupied: Bool[Leaf, " school"]
) -> tuple[Array, Array]:
    """On an open task: the chance that all schools agree, and the expected number of answers.

    A school adds an answer if its own is near to no earlier school's.
    """
    alike = unheld = jnp.ones_like(within[0])
    n_answers = jnp.zeros_like(within[0, 0])
    for school, (own, about) in enumerate(zip(within, near, strict=True)):
        alike *= jnp.where(occupied[school], jnp.where(occupied[:school].any(), about, own), 1)
        n_answers += occupied[school] * (own * unheld).sum(0)
        unheld *= 1 - occupied[school] * about
    return alike.sum(0), n_answers


def _second_moment(
    posterior: inference.Posterior, values: Float[Array, "school truth level"]
) -> Float[Array, "level task"]:
    """Of the sum over schools of `values`. On an open task the schools' truths are independent."""
    values = values[..., None]
    means = (posterior.within * values).sum(1)
    variance = ((posterior.within * values**2).sum(1) - means**2).sum(0)
    closed = (posterior.closed * values.sum(0) ** 2).sum(0)
    return closed + posterior.open * (means.sum(0) ** 2 + variance)
