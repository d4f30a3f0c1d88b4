"""The Hierarchical SDR estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from sdr_jax.data import GoldSource, GroupSource, Responses, Source, positions
from sdr_jax.data.gold import UNSEEN
from sdr_jax.data.limits import check_fit_memory
from sdr_jax.diagnostics.groups import Groups
from sdr_jax.diagnostics.queues import Queues
from sdr_jax.engine import Engine
from sdr_jax.engine.devices import device_of_fitted
from sdr_jax.errors import InputError
from sdr_jax.estimators import settings
from sdr_jax.estimators.base import Grid
from sdr_jax.estimators.design import Design
from sdr_jax.estimators.hierarchical import pipeline, scales
from sdr_jax.estimators.hierarchical.advice import Setting
from sdr_jax.estimators.hierarchical.calibration.classifier import Classifiers
from sdr_jax.estimators.hierarchical.evidence import log_likelihoods
from sdr_jax.estimators.hierarchical.exporting import enumerated_model
from sdr_jax.estimators.hierarchical.findings import (
    PANEL_LABELS,
    findings,
    prevalence_lines,
    sharing_lines,
    whose_labels,
)
from sdr_jax.estimators.hierarchical.fitting import SearchSettings
from sdr_jax.estimators.hierarchical.inputs import Extras, Inputs, SchoolChoice
from sdr_jax.estimators.hierarchical.migration import upgraded
from sdr_jax.estimators.hierarchical.population_methods import PopulationMethods
from sdr_jax.estimators.hierarchical.prediction import predict_responses
from sdr_jax.estimators.hierarchical.prediction_methods import PredictionMethods
from sdr_jax.estimators.hierarchical.project_methods import ProjectMethods, read_extras
from sdr_jax.estimators.hierarchical.simulation import simulate
from sdr_jax.estimators.numpyro_model import NumPyroModel
from sdr_jax.estimators.results import Estimate
from sdr_jax.estimators.summary import named
from sdr_jax.models.hierarchical.density import Density
from sdr_jax.models.hierarchical.prior import Scales, has_opinions
from sdr_jax.models.hierarchical.response import ResponseModel, response_for
from sdr_jax.notices import option, setting
from sdr_jax.project.forecast import last_batch_lines
from sdr_jax.project.reference import Reference

_SCALES = Scales()


def _names_workers(value: object) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and value[0] in ("group", "worker")


@dataclass(kw_only=True, eq=False, repr=False)
class HierarchicalSDR(PredictionMethods, PopulationMethods, ProjectMethods):
    """Labels with honest confidence, and a verdict on every task and worker.

    Workers fall into schools of thought, and each school may have its own truth for a task. The
    parameters take their posterior mode by EM. The fit depends on no seed and on no name.

    Args:
        n_schools: how many schools of thought, or "auto" to add them while the data supports it.
        school: whose answers are the labels: the "largest" school's, the most "expert" one's, or
            those of the school of a ("group", name) or a ("worker", id).
        ordered: the labels of a scale, from lowest to highest. True sorts labels that are numbers.
        opinions: True says that no answer is right. Nobody is then flagged for a view, and no
            task goes to an expert.
        correlated: True says that workers share their mistakes, as language models do. The labels
            are then a vote, which gold answers reweigh. "auto" looks for such a panel, and for
            workers who copy one source. False looks for neither, nor for echoes.
        hedge: "auto" corrects the probabilities for shared slips, and by any gold answers. A number
            only mixes in that share of a weighted vote, so 0 gives the model's own posterior.
        expertise_scale, bias_scale, confusion_scale: how far a worker may differ from the crowd
            in skill, in favourite labels, and in particular mix-ups.
        difficulty_scale: how far tasks may differ in difficulty.
        n_restarts: starts of each search for a school.
        n_iter, tol: stop after so many sweeps, or when one gains less than this per response.

    Example:
        >>> model = sdr_jax.HierarchicalSDR().fit(sdr_jax.simulate().data)
        >>> model.tasks_[["label", "confidence", "verdict"]]
    """

    n_schools: int | str = settings.count("auto", most=10, also=("auto",))
    school: str | tuple = settings.setting(
        "largest", '("group", name) or ("worker", id)', _names_workers, ("largest", "expert")
    )
    ordered: Sequence | bool | None = settings.setting(
        None, "a list of two labels or more (each once)", scales.is_order, (True, False, None)
    )
    opinions: bool = settings.choice(False, True)
    correlated: bool | str = settings.choice("auto", True, False)
    hedge: float | str = settings.share("auto", also=("auto",))
    expertise_scale: float = settings.positive(_SCALES.expertise_scale)
    bias_scale: float = settings.positive(_SCALES.bias_scale)
    confusion_scale: float = settings.positive(_SCALES.confusion_scale)
    difficulty_scale: float = settings.positive(_SCALES.difficulty_scale)
    n_restarts: int = settings.count(4, most=100)
    n_iter: int = settings.count(500)
    tol: float = settings.number(1e-5)

    _unseen_gold: ClassVar[int] = UNSEEN  # `prevalence` counts these
    _few_sweeps: ClassVar[bool] = True
    _grid: ClassVar[Grid] = {"n_schools": [1, 2]}

    def fit(
        self,
        data: Source,
        *,
        true_labels: GoldSource | None = None,
        groups: GroupSource | None = None,
        reference: Reference | None = None,
        prior: Source | None = None,
        features: Source | None = None,
    ) -> Self:
        """Fit the model to responses.

        Args:
            data: a table of task, worker and label, or anything else that `read` takes.
            true_labels: gold answers for some tasks, as a Series, dict or file by task.
            groups: groups that workers are known to be in, as a Series, dict or file by worker. A
                frame or file may have a column for each of several ways to group them.
            reference: workers to trust, such as the people in a panel of models. Their majority
                gives gold answers, and their responses leave the fit.
            prior: a classifier's probabilities, as a frame or file by task, with a column for each
                label. The fit learns how far to trust them.
            features: embeddings or other numbers, as a frame or file by task. The fit trains a
                classifier on them. With either, tasks that have no response get a label too, and
                an array will do if the tasks are its row numbers.

        Returns:
            The model itself, with its results in the attributes that end in `_`.

        Example:
            >>> model.fit("answers.csv", groups={"w1": "doctor", "w2": "nurse"}).groups_
        """
        return self._fit_anew(data, true_labels, reference, read_extras(groups, prior, features))

    def fit_predict(self, data: Source, **arguments: Any) -> pd.Series:
        """Fit as `fit` does, with the same arguments, and return `labels_`."""
        return self.fit(data, **arguments).labels_

    def fit_predict_proba(self, data: Source, **arguments: Any) -> pd.DataFrame:
        """Fit as `fit` does, with the same arguments, and return `probas_`."""
        return self.fit(data, **arguments).probas_

    @property
    def confusions_(self) -> pd.DataFrame:
        """Index (worker, truth), a column per label given, on a task of usual difficulty."""
        labels, workers = self._require_probas().columns, self.workers_.index
        check_fit_memory(24.0 * len(workers) * len(labels) ** 2, "Use workers_['accuracy'].")
        index = pd.MultiIndex.from_product([workers, labels], names=["worker", "truth"])
        rows = self.record_.crowd.confusions().reshape(len(index), -1)
        return pd.DataFrame(rows, index, labels)

    @property
    def log_likelihoods_(self) -> pd.DataFrame:
        """Index task, a column per label: how well each label would explain the task's responses.

        The best label has 0. No label mix, classifier or gold answer is in it, so a task without
        responses has 0 throughout. `training.loss` takes its rows. It is computed on first use.
        """
        probas = self._require_probas()
        record, table = self.__dict__.get("_evidence", (None, None))
        if record is not self.record_:
            responses, found = self._kept_responses(), np.zeros(probas.shape, np.float32)
            engine = Engine(device=device_of_fitted(self.device), most_devices=1)
            rows = probas.index.get_indexer(responses.tasks)
            found[rows] = log_likelihoods(engine, self.record_, responses, self.school_)
            table = pd.DataFrame(found, probas.index, probas.columns)
            self._evidence = self.record_, table
        return table.copy()

    def numpyro_model(self, data: Source, *, true_labels: GoldSource | None = None) -> NumPyroModel:
        """This model in NumPyro, with each task's truths and difficulty enumerated.

        A worker's school ties many tasks together, so it cannot be enumerated. It is held at
        `workers_["school"]`, and with more than one school the model must be fitted first.

        Args:
            data, true_labels: responses and gold answers, in any form that `fit` takes.

        Returns:
            A model that `SVI`, `MCMC` and `Predictive` take. Enumeration needs funsor.

        Example:
            >>> model = sdr_jax.HierarchicalSDR(n_schools=1).numpyro_model(data)
            >>> numpyro.infer.MCMC(numpyro.infer.NUTS(model), num_warmup=200, num_samples=200)
        """
        settings.check_settings(self)
        responses, gold = self._encode_with_gold(data, true_labels)
        n_schools, school = self._fitted_schools(responses.workers)
        opinions = n_schools > 1 and has_opinions(self.params_)
        response = self._response_model(responses, len(responses))
        density = Density(response, n_schools, opinions)
        queues = Queues.of(responses, Engine(device=device_of_fitted(self.device)))
        return enumerated_model(responses, gold, density, self._scales(), school, queues)

    def _arrange(self, responses: Responses) -> Responses:
        if self._is_ordered():
            return scales.in_order(responses, self.ordered)  # type: ignore[arg-type]
        return responses

    def _estimate(
        self, responses: Responses, gold: np.ndarray, engine: Engine, extras: Extras | None = None
    ) -> Estimate:
        return pipeline.fit(
            engine, self._inputs(responses, engine, extras or Extras()), responses, gold
        )

    def _inputs(self, responses: Responses, engine: Engine, extras: Extras) -> Inputs:
        if self.correlated is True and self.hedge != "auto":
            raise InputError(
                f"With {setting('correlated', True)} the labels are a vote. "
                f"Leave {option('hedge')} out."
            )
        workers, earlier = responses.workers, extras.earlier
        groups = Groups.of(extras.groups, workers)
        response = self._response_model(responses, int(engine.total(len(responses))))
        limits = self.n_iter, self.tol, self.n_restarts
        has_views = self.opinions or extras.groups is not None or self.school != "largest"
        return Inputs(
            search=SearchSettings(response, self._scales(), *limits, groups.seeds()),
            n_schools=None if isinstance(self.n_schools, str) else self.n_schools,
            school=SchoolChoice.of(self.school, workers, groups),
            opinions=self.opinions,
            correlated=self.correlated,
            hedge=self.hedge,
            asks_if_panel=self.correlated == self.hedge == self.n_schools == "auto"
            and not has_views,
            values=scales.label_values(responses.labels) if response.ordered else None,
            groups=groups,
            classifiers=Classifiers.of(
                responses,
                prior=extras.prior,
                features=extras.features,
                classifier=extras.classifier,
            ),
            earlier=earlier,
            warm_start=earlier.start(responses, response) if earlier else None,
        )

    def _upgrade(self) -> None:
        if self._fitted() and not hasattr(self, "record_"):
            self.__dict__.update(upgraded(self._fitted(), self.hedge, self.school))
        super()._upgrade()

    def _scales(self) -> Scales:
        return Scales(*(float(getattr(self, name)) for name in Scales._fields))

    def _is_ordered(self) -> bool:
        return self.ordered is not None and self.ordered is not False

    def _response_model(self, responses: Responses, n_responses: int) -> ResponseModel:
        return response_for(
            responses.n_labels, responses.n_workers, n_responses, self._is_ordered()
        )

    def _fitted_schools(self, workers: pd.Index) -> tuple[int, np.ndarray]:
        """The number of schools, and that of each of these workers."""
        if self.n_schools == 1:
            return 1, np.zeros(len(workers), np.int32)
        if not self._fitted():
            raise InputError("Fit the model first, to find its schools, or set n_schools=1.")
        known = positions(self.workers_.index, workers)
        if self.n_schools_ > 1 and (known < 0).any():
            raise InputError(
                f"The fit has no school for {named(workers[known < 0])}. Fit to this data."
            )
        return self.n_schools_, self.workers_["school"].to_numpy(np.int32)[known]

    def _memory_needed(self, responses: Responses) -> float:
        cells = responses.n_workers * prod(
            self._response_model(responses, len(responses)).table_shape
        )
        return super()._memory_needed(responses) + 100.0 * (self.n_restarts + 1) * cells

    def _response_probas(self, task: np.ndarray, worker: np.ndarray) -> np.ndarray:
        answers = self.school_probas_.to_numpy().reshape(self.n_schools_, len(self.tasks_), -1)
        return predict_responses(self.record_, answers, self.shares_.to_numpy(), task, worker)

    @property
    def _setting(self) -> Setting:
        return "opinions" if self.opinions else "panel" if self.correlated_ else "crowd"

    def _findings(self) -> list[str]:
        groups = getattr(self, "groups_", None)
        tasks, workers, is_panel = self.tasks_, self.workers_, self.correlated_
        whose = PANEL_LABELS if is_panel else whose_labels(self.school, self.school_, workers)
        searched = None if is_panel and self.n_schools_ == 1 else self.n_schools != 1
        is_random = self.record_.calibrator.gold_is_random
        more = sharing_lines(tasks, workers, self.effective_workers_, is_panel, is_random)
        if (is_panel or "has_gold" in tasks) and not self.opinions:
            more += prevalence_lines(self._prevalence())
        more += last_batch_lines(getattr(self, "last_batch_", None), self.opinions)
        n_labels = self.probas_.shape[1]
        return findings(tasks, workers, groups, searched, whose, self._setting, n_labels, more)

    @classmethod
    def _simulate(cls, design: Design, **options: float) -> dict[str, np.ndarray]:
        return simulate(design, **options)
