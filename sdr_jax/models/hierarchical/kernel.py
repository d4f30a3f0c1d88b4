"""A step of fitting Hierarchical SDR: generalised EM, and an update of the workers' schools.

The E-step gives expected counts. The M-step takes several Adam steps on those counts, which costs
nothing per response. No parameter belongs to a task, so an E-step may visit a mini-batch.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jax.scipy.special import entr
from jaxtyping import Array, Bool, Float, Int

from sdr_jax.data.arrays.blocks import Block
from sdr_jax.models.adam import ADAM
from sdr_jax.models.hierarchical import inference, prior
from sdr_jax.models.hierarchical.density import QUEUE, Density
from sdr_jax.models.hierarchical.prior import LEVEL_WEIGHTS, Params, Scales, TaskPrior
from sdr_jax.models.hierarchical.response.base import TINY, ResponseModel, Table
from sdr_jax.models.indexing import stored
from sdr_jax.models.kernel import Kernel, Leaf, Step

_LEARNING_RATE = 0.12  # in prior scales
_RATE_HALVES_AT = 100  # Adam steps
# Each worker's conditional is exact, but holds the others fixed: if all moved at once, two could
# swap schools for ever. So they move at this share of its rate.
_PACE = 0.5
_NEVER = 2**31 - 1
_TYPICAL_STEPS, _TYPICAL_ADAM_STEPS = 40, 5
_SEARCH_COST = 40  # over that of one school: ten times the steps, each four times as long


class Counts(NamedTuple):
    """Expected counts: all that the parameters need to know of the data."""

    responses: Table
    tasks: TaskPrior  # a count for each of its log probabilities


class Statistics(NamedTuple):
    log_likelihood: Float[Array, ""]
    counts: Counts
    switch_gains: tuple[Float[Array, " worker"], ...]  # for a move by one school, by two, ...


class StepSettings(NamedTuple):
    """What differs between the stages of a fit."""

    adam_steps: int = 0  # in each M-step
    # A running average: the counts are `decay` times the last ones, plus `weight` times the new.
    decay: float = 0.0
    weight: float = 1.0
    # Steps before workers may change school.
    warmup_steps: int = 0
    # From this step on, `memberships` is the mean of the conditionals, and not the latest.
    burn_in: int = 0


class HierarchicalState(NamedTuple):
    params: Params
    adam: optax.ScaleByAdamState
    counts: Counts
    school: Int[Leaf, " worker"]
    memberships: Float[Leaf, "worker school"]
    urges: Float[Leaf, "worker school"]  # see `_move_workers`
    allowed: Bool[Leaf, " school"]  # a run without the last school is the rival of those with it
    allows_opinions: Bool[Leaf, "2"]  # on closed and on open tasks. As data, it compiles nothing
    allows_open: Bool[Leaf, ""]  # if not, the model is that of one school
    active: Bool[Leaf, " worker"]  # False in spare rows
    imagined: Float[Leaf, " truth"]  # see `Density.imagined_tasks`
    scales: Scales
    settings: StepSettings

    @property
    def n_schools(self) -> int:
        return len(self.allowed)


class Tables(NamedTuple):
    responses: Table  # see `inference.with_nobody`
    chances: Table  # the same as probabilities
    prior: TaskPrior
    school: Int[Array, " worker"]
    first_move: Int[Array, ""]  # the step from which it matters what a change of school would gain


@dataclass(frozen=True)
class HierarchicalKernel(Kernel[HierarchicalState, None, Tables, Statistics]):
    response: ResponseModel
    n_schools: int

    adds_rows = True
    compiles_slowly = True

    @property
    def density(self) -> Density:
        return Density(self.response, self.n_schools, opinions=self.n_schools > 1)

    def work(self, n_cells: int) -> float:
        n_steps = _TYPICAL_STEPS * (1 if self.n_schools == 1 else _SEARCH_COST)
        table = self.n_workers * math.prod(self.response.table_shape)
        return n_steps * (n_cells * self.response.n_truths + _TYPICAL_ADAM_STEPS * table)

    def initial_state(self, active: np.ndarray, scales: Scales) -> HierarchicalState:
        """Equal, fairly reliable workers, all in school 0: the first E-step is a soft vote."""
        zeros = {
            name: np.zeros(term.full_shape(self.n_workers), np.float32)
            for name, term in self.density.terms.items()
        }
        school = np.zeros(self.n_workers, int)
        return HierarchicalState(
            params=zeros,
            adam=optax.ScaleByAdamState(np.int32(0), zeros, zeros),
            counts=self.zero_counts(),
            school=school,
            memberships=np.eye(self.n_schools)[school],
            urges=np.zeros((self.n_workers, self.n_schools)),
            allowed=np.ones(self.n_schools, bool),
            allows_opinions=np.zeros(2, bool),
            allows_open=np.True_,
            active=active,
            imagined=np.zeros(self.response.n_truths, np.float32),
            scales=scales,
            settings=StepSettings(),
        )

    def zero_counts(self) -> Counts:
        n_truths, n_levels = self.response.n_truths, len(LEVEL_WEIGHTS) + (self.n_schools > 1)
        shapes = (n_truths,), (n_levels,), (self.n_schools, n_truths), (n_levels,)
        responses = np.zeros((self.n_workers, *self.response.table_shape, n_levels), np.float32)
        return Counts(responses, TaskPrior._make(np.zeros(one, np.float32) for one in shapes))

    def prepare(self, shared: HierarchicalState) -> Tables:
        table, truths = self._log_probs(shared.params, shared)
        first_move = jnp.where(shared.allowed.sum() > 1, shared.settings.warmup_steps, _NEVER)
        chances = stored(jnp.exp(table) + TINY)
        return Tables(inference.with_nobody(table), chances, truths, shared.school, first_move)

    def zero_statistics(self, view: Tables) -> Statistics:
        counts = Counts(view.chances, view.prior)
        gains = (jnp.zeros(self.n_workers, jnp.float32),) * (self.n_schools - 1)
        return Statistics(jnp.float32(0), jax.tree.map(jnp.zeros_like, counts), gains)

    def e_step(
        self, view: Tables, stats: Statistics, local: None, block: Block, step: Step
    ) -> tuple[Statistics, None]:
        (table, chances, truths, school, first_move), (log_likelihood, counts, gains) = view, stats
        evidence = inference.school_evidence(self.response, table, school, self.n_schools, block)
        posterior = self.density.posterior(evidence, truths, block.gold, block.of_tasks.get(QUEUE))
        is_task = block.present[0].astype(jnp.float32)
        closed, is_open = (posterior.closed * is_task).sum(2), posterior.open * is_task
        tasks = TaskPrior(
            closed.sum(1), closed.sum(0), (posterior.within * is_open).sum((2, 3)), is_open.sum(1)
        )
        counts = Counts(
            inference.add_counts(self.response, counts.responses, posterior, school, block),
            jax.tree.map(jnp.add, counts.tasks, tasks),
        )
        if self.n_schools > 1:
            movers = block._replace(present=block.present & (step.number >= first_move))
            gains = inference.add_switch_gains(
                self.response, gains, chances, posterior, school, movers
            )
        log_likelihood += (posterior.log_likelihood * is_task).sum()
        return Statistics(log_likelihood, counts, gains), None

    def m_step(
        self, shared: HierarchicalState, stats: Statistics, step: Step
    ) -> tuple[HierarchicalState, Array]:
        log_evidence = stats.log_likelihood + self.density.log_prior(shared.params, shared.imagined)
        if self.n_schools > 1:
            shared, of_schools = _move_workers(shared, gains_by_school(stats, shared.school), step)
            log_evidence += of_schools
        decay, weight = shared.settings.decay, shared.settings.weight
        counts = jax.tree.map(
            lambda old, new: decay * old + weight * new, shared.counts, stats.counts
        )
        return self._climb(shared._replace(counts=counts)), -log_evidence

    def expected_log_density(self, params: Params, shared: HierarchicalState) -> Array:
        """Its gradient, where the counts were taken, is that of the log posterior."""
        counts, (table, truths) = shared.counts, self._log_probs(params, shared)
        # Summed with the worker last, so that the transposes cancel.
        total = (jnp.moveaxis(counts.responses, 0, -1) * jnp.moveaxis(table, 0, -1)).sum()
        total += sum((count * log).sum() for count, log in zip(counts.tasks, truths, strict=True))
        total += self.density.log_prior(params, shared.imagined)
        if self.n_schools == 1:
            return total
        sizes = (shared.memberships * shared.active[:, None]).sum(0)
        return total + (sizes * prior.log_school_shares(params, shared.allowed)).sum()

    def _log_probs(self, params: Params, shared: HierarchicalState) -> tuple[Table, TaskPrior]:
        truths = self.density.truths(
            params, allows_opinions=shared.allows_opinions, allows_open=shared.allows_open
        )
        return self.density.responses(params, shared.scales), truths

    def _climb(self, shared: HierarchicalState) -> HierarchicalState:
        def adam_step(
            _: Array, carry: tuple[Params, optax.ScaleByAdamState]
        ) -> tuple[Params, optax.ScaleByAdamState]:
            params, adam = carry
            rate = _LEARNING_RATE / (1 + jnp.float32(adam.count) / _RATE_HALVES_AT)
            direction, adam = ADAM.update(jax.grad(self.expected_log_density)(params, shared), adam)
            return jax.tree.map(lambda old, change: old + rate * change, params, direction), adam

        start = shared.params, shared.adam
        params, adam = lax.fori_loop(0, shared.settings.adam_steps, adam_step, start)
        return shared._replace(params=params, adam=adam)


def gains_by_school(stats: Statistics, school: Array) -> Float[Array, "worker school"]:
    """The change in log likelihood if one worker alone moved to each school."""
    n_schools = len(stats.switch_gains) + 1
    shift = (jnp.arange(n_schools) - school[:, None]) % n_schools
    moves = ((shift == by) * one[:, None] for by, one in enumerate(stats.switch_gains, start=1))
    return sum(moves, start=jnp.zeros(shift.shape, jnp.float32))


def _move_workers(
    shared: HierarchicalState, gains: Float[Array, "worker school"], step: Step
) -> tuple[HierarchicalState, Array]:
    """A Gibbs update without chance: the chances of each move add up, and at 1 the worker moves.

    Workers so spend the same share of steps in each school as under draws, with less noise. It also
    returns what the schools add to the log evidence: their prior, and their entropy.
    """
    log_shares = prior.log_school_shares(shared.params, shared.allowed)
    warming_up = step.number < shared.settings.warmup_steps
    conditional = jnp.where(warming_up, shared.memberships, jax.nn.softmax(gains + log_shares))
    is_other = shared.school[:, None] != jnp.arange(len(log_shares))
    urges = shared.urges + _PACE * conditional * is_other
    wanted = (urges * is_other).argmax(1).astype(jnp.int32)
    moves = (wanted[:, None] == jnp.arange(len(log_shares))) & is_other & (urges >= 1)
    n_averaged = jnp.maximum(step.number + 1 - shared.settings.burn_in, 1).astype(jnp.float32)
    memberships = shared.memberships + (conditional - shared.memberships) / n_averaged
    by_worker = log_shares[shared.school] + entr(conditional).sum(1)
    school = jnp.where(moves.any(1), wanted, shared.school)
    of_schools = by_worker @ shared.active.astype(jnp.float32)
    return shared._replace(school=school, memberships=memberships, urges=urges - moves), of_schools
