"""Fitting Hierarchical SDR with a given number of schools."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sdr_jax.data.columns.probas import best_labels
from sdr_jax.engine import Dataset, Engine, Schedule, Solution, worker_lots
from sdr_jax.estimators.hierarchical.crowd import Crowd
from sdr_jax.estimators.hierarchical.tasks import TaskModel
from sdr_jax.estimators.hierarchical.track_record import TrackRecord
from sdr_jax.models.hierarchical.kernel import (
    HierarchicalKernel,
    HierarchicalState,
    StepSettings,
)
from sdr_jax.models.hierarchical.prior import Scales, has_opinions
from sdr_jax.models.hierarchical.response import ResponseModel
from sdr_jax.models.kernel import State

# Large data starts on mini-batches, which bring the workers close for a fraction of the sweeps.
_BATCH_RESPONSES = 200_000
_LEAST_BATCHES = 4
_BATCH_STEPS = 24
_DECAY = 0.7  # of a running average of counts, which so spans about three steps
_WINDOW = 3  # steps whose losses are averaged, since Adam's do not fall every time

# The more responses, the less the loss moves as workers change school, so the shorter its window.
_LONGEST_WINDOW, _SHORTEST_WINDOW = 10, 2
_SHORTENS_BETWEEN = 400_000, 1_000_000  # responses
SKILLED = 2  # standard errors from chance


class SearchSettings(NamedTuple):
    response: ResponseModel
    scales: Scales
    n_iter: int
    tol: float
    n_restarts: int
    seeds: Sequence[np.ndarray] = ()  # further starts: who joins a new school


class Fit(NamedTuple):
    state: HierarchicalState
    crowd: Crowd
    data: Dataset  # with the gold answers that the fit kept
    losses: np.ndarray
    converged: bool
    weak_school: bool = False  # a further school had evidence, but divided too few tasks
    axis: np.ndarray | None = None  # along which workers depart most from one school, if known

    def minorities(self, in_ring: np.ndarray) -> list[np.ndarray]:
        """The members of each school but the largest, unless they are mostly copiers."""
        school = np.where(self.state.active, self.state.memberships.argmax(1), -1)
        each = [school == one for one in np.argsort(-np.bincount(school[school >= 0]))[1:]]
        return [one for one in each if 2 * one[: len(in_ring)][in_ring].sum() < one.sum()]


@dataclass(frozen=True)
class Fitter:
    engine: Engine
    data: Dataset
    settings: SearchSettings

    def fit_to_labels(self, weights: np.ndarray) -> Fit:
        """One school, with each task's truth held at its heaviest label, or at its gold answer."""
        data, (best, tied) = self.data, best_labels(weights, self.data.responses.tasks)
        labels = np.where(data.gold >= 0, data.gold, np.where(tied, -1, best))
        held = replace(self, data=self.engine.with_gold(data, labels))
        held._compile_one_school()
        held._compile_ending(self._blank(1))
        return held._fit_one_school(self._blank(1))._replace(data=data)

    @property
    def response(self) -> ResponseModel:
        return self.settings.response

    def _fit_one_school(self, state: HierarchicalState) -> Fit:
        if (batches := self._batches()) > 1:
            # Unscaled counts: one response must not stand for many of a rarely seen worker.
            settings = StepSettings(self._adam_steps(batches), _DECAY, weight=1 / batches)
            schedule = Schedule(_BATCH_STEPS, batches=batches, title="Mini-batches")
            state = self._run([state], settings, schedule)[0].state.shared
        return self._as_fit(self._settle(state))

    def _finish(self, state: HierarchicalState) -> Fit:
        if state.n_schools == 1:
            return self._as_fit(self._settle(state))
        return replace(self, data=self._without_rulings(state))._fit_schools(state)

    def _settle(self, state: HierarchicalState) -> Solution[HierarchicalState, None]:
        window = min(_WINDOW, self._window())
        schedule = Schedule(self.settings.n_iter, self.settings.tol * window, window)
        return self._run([state], StepSettings(self._adam_steps()), schedule)[0]

    def _fit_schools(self, state: HierarchicalState) -> Fit:
        """Run the chosen schools on all the data until the loss is level, then average sweeps."""
        window, n_iter = self._window(), self.settings.n_iter
        schedule = Schedule(n_iter, self.settings.tol * window, window, title="Fitting schools")
        [level] = self._run([state], StepSettings(self._adam_steps(), burn_in=n_iter), schedule)
        if window == _SHORTEST_WINDOW:
            return self._as_fit(level)
        settings = StepSettings(self._adam_steps(), _DECAY, weight=1 - _DECAY)
        schedule = Schedule(4 * window, title="Averaging")
        [averaged] = self._run([level.state.shared], settings, schedule)
        return self._as_fit(replace(level, state=averaged.state))

    def _without_rulings(self, state: HierarchicalState) -> Dataset:
        """A gold answer to a task that divides the schools is a ruling between honest views.

        As every school's truth, it would turn the other view into slips and dissolve its school.
        """
        if not self.data.n_gold:
            return self.data
        unaided = replace(self, data=self.engine.with_gold(self.data, None))
        divided = unaided._per_task("p_subjective", state) > 0.5
        return self.engine.with_gold(self.data, np.where(divided, -1, self.data.gold))

    def _mirrored_votes(self, fit: Fit) -> np.ndarray | None:
        """If the fit has most workers reversed, their own votes on each task.

        The likelihood cannot tell a solution from the one with its labels swapped. A few busy
        workers can lead a fit to the wrong one, and it is not to be believed that most people are.
        """
        if (data := self.data).n_gold:
            return None
        workers, skill = self._skills(fit.state)
        reverse, forward = workers[skill < -SKILLED], workers[skill > SKILLED]
        if len(reverse) <= len(forward):
            return None
        return data.responses.weighted_votes(np.bincount(reverse, minlength=data.n_workers))

    def _skills(self, state: HierarchicalState) -> tuple[np.ndarray, np.ndarray]:
        """The workers who have responses, and the skill of each in standard errors."""
        data, workers = self.data, np.flatnonzero(self.data.activity)
        record = TrackRecord.of(self.response, state.counts.responses, data, self.engine, workers)
        return workers, np.divide(*record.skill)

    def _resumed(self, crowd: Crowd) -> HierarchicalState:
        blank = self._blank(crowd.n_schools)
        rows = np.arange(self.data.n_workers)
        crowd = crowd.pick(np.where(rows < len(crowd.activity), rows, -1))
        return blank._replace(
            params=blank.params | crowd.params,
            school=crowd.memberships.argmax(1),
            memberships=crowd.memberships,
            urges=self._urges(crowd.n_schools) if crowd.n_schools > 1 else blank.urges,
            allows_opinions=np.full(2, has_opinions(crowd.params)),
        )

    def _as_fit(self, solution: Solution[HierarchicalState, None]) -> Fit:
        state = solution.state.shared
        crowd = Crowd.of(self.response, state, self.data)
        return Fit(state, crowd, self.data, solution.losses, solution.converged)

    def _compile_one_school(self) -> None:
        self._compile_ahead(1, self._adam_steps(self._batches()), batches=self._batches())

    def _compile_ending(self, state: HierarchicalState) -> None:
        """The run on all the data and the results, should these be all the schools."""
        self._compile_ahead(state.n_schools, self._adam_steps())
        self._compile_results(state)

    def _compile_results(self, state: HierarchicalState) -> None:
        crowd = Crowd.of(self.response, state, self.data)
        TaskModel(self.engine, crowd, self.data).compile_ahead()

    def _compile_ahead(
        self, n_schools: int, adam_steps: int, n_runs: int = 1, batches: int = 1
    ) -> None:
        blank = self._blank(n_schools)._replace(settings=StepSettings(adam_steps))
        starts: list[State[HierarchicalState, None]] = [State(blank)] * n_runs
        self.engine.compile_ahead(
            self._kernel(n_schools), starts, self.data, Schedule(1, batches=batches)
        )

    def _run(
        self, starts: list[HierarchicalState], settings: StepSettings, schedule: Schedule
    ) -> list[Solution[HierarchicalState, None]]:
        states: list[State[HierarchicalState, None]] = [
            State(start._replace(settings=settings)) for start in starts
        ]
        return self.engine.run_many(self._kernel(starts[0].n_schools), states, self.data, schedule)

    def _blank(self, n_schools: int) -> HierarchicalState:
        kernel, data = self._kernel(n_schools), self.data
        imagined = kernel.density.imagined_tasks(data.worker_votes, data.n_tasks)
        return kernel.initial_state(data.activity > 0, self.settings.scales)._replace(
            imagined=imagined
        )

    def _kernel(self, n_schools: int) -> HierarchicalKernel:
        n_workers, n_labels = self.data.worker_votes.shape
        return HierarchicalKernel(n_workers, n_labels, self.response, n_schools)

    def _per_task(self, name: str, state: HierarchicalState) -> np.ndarray:
        crowd = Crowd.of(self.response, state, self.data)
        return getattr(TaskModel(self.engine, crowd, self.data, most_draws=4).summarise(name), name)

    def _adam_steps(self, batches: int = 1, least: int = 5, most: int = 20) -> int:
        """As many as cost about one sweep."""
        affordable = self.data.n_responses / batches / self.data.worker_votes.size
        return self.data.tuning.loop_length(int(np.clip(affordable, least, most)))

    def _window(self) -> int:
        ends = _LONGEST_WINDOW, _SHORTEST_WINDOW
        return round(float(np.interp(self.data.n_responses, _SHORTENS_BETWEEN, ends)))

    def _batches(self) -> int:
        batches = self.data.n_responses // _BATCH_RESPONSES
        return batches if batches >= _LEAST_BATCHES else 1

    def _urges(self, n_schools: int) -> np.ndarray:
        """They begin unlike, or workers who are alike would all move at once."""
        return np.tile(worker_lots(self.engine, self.data)[:, None], n_schools)
