"""The methods of `HierarchicalSDR` that label new tasks without fitting again."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sdr_jax.data import Responses, Source, encode, positions
from sdr_jax.data.batches import as_fitted
from sdr_jax.data.cleaning.numbering import has_numbered_tasks
from sdr_jax.data.cleaning.task_numbers import read_new_features
from sdr_jax.data.columns.probas import best_labels
from sdr_jax.data.notices import announce
from sdr_jax.diagnostics.groups import Groups
from sdr_jax.engine import Engine
from sdr_jax.engine.devices import device_of_fitted
from sdr_jax.errors import InputError
from sdr_jax.estimators import settings
from sdr_jax.estimators.base import Estimator
from sdr_jax.estimators.hierarchical.inputs import SchoolChoice
from sdr_jax.estimators.hierarchical.prediction import predict, with_fitted_labels
from sdr_jax.notices import notice

_NO_REGRESSION = (
    "This model has no classifier for new features. It was fitted without features or by an "
    "earlier release, or has met a new label since. Fit it again with features."
)


@dataclass(kw_only=True, eq=False, repr=False)
class PredictionMethods(Estimator):
    def predict(self, data: Source | None = None, *, features: Source | None = None) -> pd.Series:
        """The label of each new task, without refitting.

        Args:
            data, features: as in `predict_proba`.

        Returns:
            The likeliest label of `predict_proba`, by task.

        Example:
            >>> model.predict("next-week.csv")
        """
        probas = self.predict_proba(data, features=features)
        best, _ = best_labels(probas.to_numpy(), probas.index)
        return pd.Series(probas.columns[best], probas.index, name="agg_label")

    def predict_proba(
        self, data: Source | None = None, *, features: Source | None = None
    ) -> pd.DataFrame:
        """Label probabilities for new tasks, from their responses or features, without refitting.

        Args:
            data: responses, in any form that `fit` takes. An unknown worker counts as an average
                one, and an unknown label is an error.
            features: the tasks' features, if the fit had some, as a frame, file or array.

        Returns:
            A column for each label, and a row for each task: those in `data`, and then those that
            only `features` has. With `features` alone, the rows keep their order.

        Example:
            >>> model.predict_proba("next-week.csv").max(axis=1)
        """
        labels = self._require_probas().columns
        settings.check_settings(self)
        if features is None:
            if data is None:
                raise InputError("Give the new tasks' responses, their features, or both.")
            responses = self._new_responses(data)
            return pd.DataFrame(self._predict(responses), responses.tasks, labels)
        if (regression := self.record_.regression) is None:
            raise InputError(_NO_REGRESSION)
        vectors = read_new_features(features)
        if data is None:
            probas = regression.probas(regression.log_ratios(vectors))
            return pd.DataFrame(probas, vectors.index.rename("task"), labels)
        tasks, log_ratios = regression.beside(responses := self._new_responses(data), vectors)
        alone = regression.probas(log_ratios[responses.n_tasks :])
        return pd.DataFrame(np.r_[self._predict(responses, log_ratios), alone], tasks, labels)

    def _new_responses(self, data: Source) -> Responses:
        batch = as_fitted(data, self.read_options_)
        responses = encode(batch, fitting=False)
        answered = self.tasks_.index[self.tasks_["n_answers"] > 0]
        n_known = np.sum(positions(answered, responses.tasks) >= 0)
        if n_known and not has_numbered_tasks(responses):
            announce([notice("known-tasks", n=n_known)])
        return with_fitted_labels(responses, self.probas_.columns)

    def _predict(self, responses: Responses, log_ratios: np.ndarray | None = None) -> np.ndarray:
        engine = Engine(device=device_of_fitted(self.device), most_devices=1)
        workers = positions(self.workers_.index, responses.workers)
        groups = Groups.in_table(self.workers_)
        choice = SchoolChoice.of(self.get_params()["school"], self.workers_.index, groups)
        school = choice.number(self.record_.crowd)
        return predict(engine, self.record_, responses, workers, school, log_ratios)
