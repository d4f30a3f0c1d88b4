"""Whether a search for schools could find any, where it should start, and on how much data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from sdr_jax.engine import Dataset, Engine, pooled_sample, worker_lots
from sdr_jax.engine.phases import phase
from sdr_jax.estimators.hierarchical.crowd import Crowd
from sdr_jax.estimators.hierarchical.departures import Departures
from sdr_jax.estimators.hierarchical.verdicts.tasks import SELDOM_REPEATED

_MOST_SCHOOLS = 4  # each further one costs a search, and more are seldom of use to anyone
# Power depends on the responses of each worker, so samples are sized by those of the typical one.
# The screen's shows any school that divides enough tasks to count, and the search's places workers.
_SCREENED, _SEARCHED = 2000, 40
_LEAST_SAMPLE = 100_000  # responses
_CLEAR_SIGNAL = 3  # the ratio to noise that the search's sample must reach
_MOST_CELLS = 30_000_000  # responses times labels, in memory at once, or else the data's own size
_QUICK_SEARCH = 250_000  # responses times labels


class Leads(NamedTuple):
    axes: list[Float[np.ndarray, "axis worker"]]  # of one kind or more
    n_starts: int  # 0 where a search would find nothing
    most_schools: int
    n_responses: float  # for the search to look at
    is_clear: bool = False  # every axis is far above the noise, so workers settle quickly


@dataclass(frozen=True)
class Screen:
    engine: Engine
    data: Dataset
    n_restarts: int
    has_groups: bool  # that the user gave, which are sign enough

    @property
    def _is_always_searched(self) -> bool:
        """A small study's search is quick, and sees more than screening does."""
        n_responses, n_labels = self.data.n_responses, self.data.responses.n_labels
        is_small = n_responses < _LEAST_SAMPLE and n_responses * n_labels <= _QUICK_SEARCH
        return is_small and self.can_show_schools

    def leads(self, crowd: Crowd, wanted: int | None) -> Leads | None:
        """`crowd` has one school. None if the data could show no other, and none is wanted."""
        n_responses, responses = self.data.n_responses, self.data.responses
        if not self.can_show_schools:
            lots = worker_lots(self.engine, self.data)[None, : responses.n_workers]
            return Leads([lots], 1, wanted, n_responses) if wanted else None
        with phase("Screening"):
            room = max(_MOST_CELLS, n_responses) / responses.n_labels
            share = min(self._sample_size(_SCREENED), room) / n_responses
            sample = pooled_sample(self.engine, responses, share)
            departures = Departures.from_fit(sample, crowd)
            n_axes = (wanted or _MOST_SCHOOLS) - 1
            axes = departures.axes(max(n_axes, self.n_restarts // 2))
            signals = departures.signals(axes)[:n_axes]
        size = self._sample_size(_SEARCHED)
        if len(signals):
            size = max(size, len(sample) * min(_CLEAR_SIGNAL / signals[-1], 1) ** 2)
        if wanted or self.has_groups or self._is_always_searched:
            by_vote = Departures.from_vote(sample).axes(len(axes.values))
            return Leads([axes.places, by_vote.places], self.n_restarts, _MOST_SCHOOLS, size)
        n_starts, is_clear = (
            min(self.n_restarts, len(signals)),
            min(signals, default=0) >= _CLEAR_SIGNAL,
        )
        return Leads([axes.places], n_starts, 1 + len(signals), size, is_clear)

    @property
    def _typical_activity(self) -> float:
        """How many responses the worker behind a typical response gave."""
        activity = np.sort(self.data.activity)
        return float(activity[np.searchsorted(activity.cumsum(), activity.sum() / 2)])

    @property
    def can_show_schools(self) -> bool:
        data = self.data
        has_choice = data.responses.n_workers >= 3 and data.responses.n_labels >= 2
        overlaps = data.n_tasks >= 10 and data.n_responses > SELDOM_REPEATED * data.n_tasks
        return has_choice and overlaps and self._typical_activity >= 5

    def _sample_size(self, per_worker: int) -> float:
        return max(self.data.n_responses * per_worker / self._typical_activity, _LEAST_SAMPLE)
