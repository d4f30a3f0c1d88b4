"""The search for schools: one is fitted first, and more are added while each earns its place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sdr_jax.engine import Schedule, sample_tasks
from sdr_jax.estimators.hierarchical.crowd import Crowd
from sdr_jax.estimators.hierarchical.fitting import SKILLED, Fit, Fitter
from sdr_jax.estimators.hierarchical.screening import Leads, Screen
from sdr_jax.estimators.hierarchical.splits import (
    as_first_of_two,
    cuts,
    has_empty_school,
    only_first,
    split_school,
)
from sdr_jax.models.hierarchical.kernel import HierarchicalState, StepSettings
from sdr_jax.models.kernel import State

# All starts run a heat, and the best goes on to a final. The second half of each is averaged.
_STEPS, _STEPS_IF_CLEAR = (18, 26), (10, 16)
_SEARCH_ADAM_STEPS = 3, 8  # at least and at most
# In a quick step: responses, and rows of the workers' tables in each Adam step, times truths.
_FEW_CELLS = 1_000_000
_CORE = 0.15  # the share of the workers who are furthest along an axis
_WARMUP_STEPS = 4  # in which a new school learns its truths, before workers may leave it
# In a small crowd one worker's move upsets a whole school, so that needs longer to settle first.
_SMALL_CROWD, _SMALL_WARMUP_STEPS = 16, 9

# A further school must gain this much log evidence. Shared slips give gains on objective data too,
# so it must also divide this share and this number of tasks, or gain this much for each response,
# or come near to both.
_LEAST_GAIN = 7.0
_LEAST_DIVIDED = 0.04, 20
_STRONG_GAIN = 0.004
# The chance at which a task counts as divided. A school that gave it no response comes near a half.
_SURELY_DIVIDED = 0.7

# While searching, only open tasks may be matters of opinion. If closed ones could, a loose school's
# tasks would settle there before the school had formed.
_ON_OPEN_TASKS = np.array([False, True])


class Candidate(NamedTuple):
    state: HierarchicalState
    loss: float
    gain: float = 0.0  # in log evidence, over the rival


def _loose(state: HierarchicalState) -> HierarchicalState:
    return state._replace(allows_opinions=_ON_OPEN_TASKS)


def _best(runs: list[Candidate]) -> Candidate:
    """Of those after the first, which is their rival. One with an empty school comes last."""
    rival, *others = runs
    # Runs often end alike. Rounding, which differs by device, should not choose among them.
    best = min(others, key=lambda one: (has_empty_school(one.state), round(one.loss, 1)))
    return best._replace(gain=rival.loss - best.loss)


@dataclass(frozen=True)
class Search(Fitter):
    hints: Sequence[np.ndarray] = ()  # the members of schools that were found before a repair

    def fit(self, n_schools: int | None, earlier: Crowd | None = None) -> Fit:
        """`n_schools=None` adds schools for as long as each earns its place.

        `earlier` is a fit to most of the same data, whose schools are kept.
        """
        if earlier and n_schools in (None, earlier.n_schools):
            self._compile_ending(state := self._resumed(earlier))
            return self._finish(state)
        shares_kernel = n_schools != 1 and self._expects_quick_search
        self._compile_beginning(n_schools, shares_kernel)
        fit_one_school = self._fit_first_of_two if shares_kernel else self._fit_one_school
        fit = fit_one_school(self._blank(1))
        if (votes := self._mirrored_votes(fit)) is not None:
            params = self.fit_to_labels(votes).state.params
            fit = fit_one_school(self._blank(1)._replace(params=params))
        if n_schools == 1 or not (leads := self._screen.leads(fit.crowd, n_schools)):
            return fit
        state, weak = self._add_schools(fit.state, leads, n_schools)
        if state.n_schools > 1:
            final = self._finish(
                state._replace(allows_opinions=np.full(2, state.allows_opinions.any()))
            )
            fit = final._replace(losses=np.concatenate([fit.losses, final.losses]))
        return fit._replace(weak_school=weak, axis=leads.axes[0][0])

    @property
    def _screen(self) -> Screen:
        return Screen(
            self.engine, self.data, self.settings.n_restarts, len(self.settings.seeds) > 0
        )

    @property
    def _expects_quick_search(self) -> bool:
        """Real crowds seldom escape a search. Such data is also too small for mini-batches."""
        rows = self.data.n_responses + _SEARCH_ADAM_STEPS[1] * self.data.worker_votes.size
        return self._screen.can_show_schools and rows * self.response.n_truths <= _FEW_CELLS

    def _fit_first_of_two(self, state: HierarchicalState) -> Fit:
        """One school by the search's kernel, so that its own need not be compiled."""
        solution = self._settle(as_first_of_two(state, self._blank(2)))
        fitted = only_first(solution.state.shared, state)
        return self._as_fit(replace(solution, state=State(fitted)))

    def _compile_beginning(self, n_schools: int | None, shares_kernel: bool) -> None:
        """Begin to compile the stages that are likely, so that they compile side by side."""
        if shares_kernel:
            self._compile_ahead(2, self._adam_steps())
            self._compile_ahead(2, self._adam_steps(1, *_SEARCH_ADAM_STEPS), n_runs=2)
        else:
            self._compile_one_school()
            self._compile_ahead(1, self._adam_steps())
        if n_schools in (None, 1):
            self._compile_results(self._blank(1))

    def _add_schools(
        self, state: HierarchicalState, leads: Leads, wanted: int | None
    ) -> tuple[HierarchicalState, bool]:
        if not leads.n_starts:
            return state, False
        if leads.is_clear:
            self._compile_ending(self._blank(2))
        some = sample_tasks(self.engine, self.data, leads.n_responses)
        sample = replace(self, data=self.engine.with_gold(some, None))
        while state.n_schools < (wanted or leads.most_schools):
            more, _, gain = sample._try_another_school(
                state, leads, self._urges(state.n_schools + 1)
            )
            if not wanted and (gain < _LEAST_GAIN or not sample._all_follow_tasks(more)):
                break
            strength = gain / sample._beyond_shared_slips()
            if not wanted and strength < 1 and np.hypot(strength, sample._reach(more, state)) < 1:
                return state, True
            state = more
            if not wanted or wanted == state.n_schools:
                self._compile_ending(state)
        return state, False

    def _try_another_school(
        self, state: HierarchicalState, leads: Leads, urges: np.ndarray
    ) -> Candidate:
        """The best way to split a school, first as the model stands and then with opinions.

        Matters of opinion can explain some data better with no school at all. So each way is
        measured against a rival that has all the same freedom, but may not fill the new school.
        """
        template = self._blank(state.n_schools + 1)._replace(
            active=state.active, imagined=state.imagined, urges=urges
        )
        groups = (np.pad(one, (0, self.data.n_workers - len(one))) for one in self.settings.seeds)
        split = partial(split_school, state, template)
        starts = list(map(split, (None, *groups, *cuts(state, leads.axes, leads.n_starts))))
        # A small school that is not unanimous forms only from its core, and with opinions.
        cores = cuts(state, leads.axes, leads.n_starts * (leads.n_starts > 1), _CORE)
        cores += self.hints
        warmup = _SMALL_WARMUP_STEPS if state.active.sum() <= _SMALL_CROWD else _WARMUP_STEPS
        heat_steps, final_steps = _STEPS_IF_CLEAR if leads.is_clear else _STEPS
        heat = self._race([*starts, *(_loose(split(one)) for one in cores)], heat_steps, warmup)
        of_halves, of_cores = heat[: len(starts)], [heat[0], *heat[len(starts) :]]
        pair = [heat[0].state, _best(of_halves).state]
        loose = [*map(_loose, pair), *([_best(of_cores).state] if cores else [])]
        if state.allows_opinions.any():
            return _best(self._race(loose, final_steps, 0))
        final = self._race([*pair, *loose], final_steps, 0)
        plain, other = _best(final[:2]), _best(final[2:])
        earned = other.gain >= min(_LEAST_GAIN, plain.gain) and not has_empty_school(other.state)
        return other if earned and other.loss < plain.loss else plain

    def _race(self, starts: list[HierarchicalState], n_steps: int, warmup: int) -> list[Candidate]:
        burn_in = n_steps // 2
        settings = StepSettings(
            self._adam_steps(1, *_SEARCH_ADAM_STEPS), warmup_steps=warmup, burn_in=burn_in
        )
        schedule = Schedule(n_steps, title=f"Trying {starts[0].n_schools} schools")
        return [
            Candidate(one.state.shared, one.losses[burn_in:].mean() * self.data.n_responses)
            for one in self._run(starts, settings, schedule)
        ]

    def _all_follow_tasks(self, state: HierarchicalState) -> bool:
        """Whether every school has a worker who does. Those who give one answer hold no view."""
        workers, skill = self._skills(state)
        return len(set(state.memberships[workers[skill > SKILLED]].argmax(1))) == state.n_schools

    def _reach(self, more: HierarchicalState, fewer: HierarchicalState) -> float:
        """The tasks to which the new school adds an answer of its own, as a share of enough."""
        answers = self._per_task("subjectivity", more)
        added = answers - (self._per_task("subjectivity", fewer) if fewer.n_schools > 1 else 1)
        share, number = _LEAST_DIVIDED
        divided = self.engine.total(np.sum(added > _SURELY_DIVIDED))
        return float(divided / max(share * self.data.n_tasks, number))

    def _beyond_shared_slips(self) -> float:
        """A tempting wrong answer to a few tasks gains in proportion to a task's responses."""
        n_responses = self.data.n_responses
        of_a_few_tasks = 2 * max(n_responses / self.data.n_tasks, _LEAST_GAIN)
        return max(_STRONG_GAIN * n_responses, of_a_few_tasks)
