"""The methods of `HierarchicalSDR` that estimate a share or a mean over tasks, with an interval."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sdr_jax.data import GroupSource, Responses, Source, read_by_task
from sdr_jax.data.cleaning.groups import read_column
from sdr_jax.data.gold import UNSEEN
from sdr_jax.data.notices import announce
from sdr_jax.errors import InputError
from sdr_jax.estimators.base import Estimator
from sdr_jax.estimators.hierarchical import scales
from sdr_jax.notices import notice, option
from sdr_jax.project.history import from_index
from sdr_jax.project.mean_scores import MeanScores, mean_scores
from sdr_jax.project.prevalence import Evidence, prevalence


@dataclass(kw_only=True, eq=False, repr=False)
class PopulationMethods(Estimator):
    def prevalence(self, level: float = 0.95, by: GroupSource | None = None) -> pd.DataFrame:
        """The share of tasks that truly have each label, with an interval.

        With gold answers on a random sample of the tasks, the interval allows for every kind of
        mistake. Without, it leaves out those that the workers share, and a notice says so.

        Args:
            level: the interval's coverage.
            by: a value for each task, as a Series, dict or file, such as the system that was
                judged. Each value then gets its own rows.

        Returns:
            A row for each label, with its `estimate`, the interval's `low` and `high`, and the
            counts `n_tasks` and `n_gold`.

        Example:
            >>> model.prevalence(by=system).xs("win", level="label")
        """
        table = self._prevalence(level, None if by is None else read_by_task(by))
        announce(table.attrs["notices"])
        return table

    def mean_scores(
        self,
        by: GroupSource,
        paired_by: GroupSource | None = None,
        level: float = 0.95,
        *,
        data: Source | None = None,
    ) -> MeanScores:
        """On a scale: each system's mean rating, and the differences between systems.

        They are corrected for strict and lenient workers, and their intervals allow for other
        workers and other prompts. Workers whose action is `block` are left out.

        Args:
            by: the system behind each task, as a Series, dict or file by task.
            paired_by: likewise, the prompt that each task answers.
            level: the intervals' coverage.
            data: a frame or file with a column of tasks, such as the export that was fitted. `by`
                and `paired_by` may then name its columns.

        Returns:
            `means`, by system, and `differences`, by (system, other). Each has an `estimate`, and
            its interval's `low` and `high`.

        Example:
            >>> model.mean_scores("system", "prompt", data=export).differences.loc["new", "old"]
        """
        self._require_probas()
        if not self.record_.crowd.response.ordered:
            raise InputError(
                f"Mean scores need a scale. Fit again with {option('ordered')}, or for categories "
                "use prevalence."
            )
        responses = self._kept_responses()
        systems = read_column(by, "by", data, self.read_options_)
        prompts = None
        if paired_by is not None:
            prompts = read_column(paired_by, "paired_by", data, self.read_options_)
        is_blocked = self.workers_["action"].eq("block").to_numpy()
        ring = self.record_.repairs.leader[~is_blocked]  # its members count as one worker
        responses = responses.of_workers(~is_blocked)
        responses = replace(responses, worker=ring[responses.worker])
        values = scales.label_values(responses.labels)
        found = mean_scores(responses, values, systems, prompts, level)
        if is_blocked.any():
            found.notices.append(notice("without-blocked", n=is_blocked.sum()))
        if self.correlated_:
            found.notices.append(notice("panel-means"))
        announce(found.notices)
        return found

    def _prevalence(self, level: float = 0.95, by: pd.Series | None = None) -> pd.DataFrame:
        probas, known = self._require_probas(), self.record_.tasks
        gold = np.where(self.tasks_.get("has_gold", False), probas.to_numpy().argmax(1), -1)
        gold[known.gold == UNSEEN] = UNSEEN
        held_out = probas.to_numpy() if known.held_out is None else known.held_out
        evidence = Evidence(held_out, known.posterior, gold, self.record_.calibrator.gold_is_random)
        return prevalence(evidence, probas.index, probas.columns, level, by)

    def _kept_responses(self) -> Responses:
        if not hasattr(self, "responses_"):
            raise InputError(
                "This model was saved by an earlier release, without its responses. Fit it again."
            )
        return from_index(self.responses_, self.tasks_)
