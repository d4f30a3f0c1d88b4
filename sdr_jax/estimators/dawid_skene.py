"""The Dawid-Skene estimator."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from sdr_jax.data import GoldSource, Responses, Source, positions
from sdr_jax.engine import Engine
from sdr_jax.errors import InputError
from sdr_jax.estimators import settings
from sdr_jax.estimators.base import Grid
from sdr_jax.estimators.baseline import confused
from sdr_jax.estimators.confusions import confusion_bytes, confusion_votes, run_from_votes
from sdr_jax.estimators.drop_in import DropIn, errors_frame
from sdr_jax.estimators.results import Estimate
from sdr_jax.estimators.summary import named
from sdr_jax.models.dawid_skene import CountPriors, DawidSkeneKernel, model, voting_start


@dataclass(eq=False, repr=False)
class DawidSkene(DropIn):
    """Dawid and Skene (1979): a confusion matrix for each worker, in `errors_`, fitted by EM.

    Args:
        n_iter, tol: stop after so many steps, or when a step gains less than this per response
            in crowd-kit's objective. With `tol=-inf`, EM runs on towards maximum likelihood.
        initial_error_strategy: whether `fit`'s `initial_error` replaces the counts that EM starts
            from ("assign") or is added to them ("addition").

    Example:
        >>> sdr_jax.DawidSkene().fit("answers.csv").errors_
    """

    n_iter: int = settings.count(100)
    tol: float = settings.number(1e-5)
    initial_error_strategy: str | None = settings.choice(None, "assign", "addition")

    _simulator = staticmethod(model)
    _grid: ClassVar[Grid] = {"n_iter": [100, 5, 1]}
    _few_sweeps: ClassVar[bool] = True

    def fit(
        self,
        data: Source,
        true_labels: GoldSource | None = None,
        initial_error: pd.DataFrame | None = None,
    ) -> Self:
        """Fit the model to responses.

        Args:
            data, true_labels: responses and gold answers, as for any model.
            initial_error: counts or probabilities to start from, laid out as `errors_` is.

        Returns:
            The model itself.
        """
        return self._fit_with(data, true_labels, initial_error=initial_error)

    def fit_predict(
        self,
        data: Source,
        true_labels: GoldSource | None = None,
        initial_error: pd.DataFrame | None = None,
    ) -> pd.Series:
        """Fit, and return `labels_`."""
        return self.fit(data, true_labels, initial_error).labels_

    def fit_predict_proba(
        self,
        data: Source,
        true_labels: GoldSource | None = None,
        initial_error: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Fit, and return `probas_`."""
        return self.fit(data, true_labels, initial_error).probas_

    def _estimate(
        self,
        responses: Responses,
        gold: np.ndarray,
        engine: Engine,
        initial_error: pd.DataFrame | None = None,
    ) -> Estimate:
        data = engine.place(responses, gold)
        gave = confusion_votes(data) > 0
        kernel = DawidSkeneKernel(*gave.shape)
        crowd = self._crowd(responses, gave, initial_error)
        start = voting_start(kernel.n_workers, kernel.n_labels, crowd)
        solution, probas = run_from_votes(engine, kernel, start, data, self.n_iter, self.tol)

        log_errors, log_priors = solution.state.shared.tables
        errors = (np.exp(log_errors) * gave[..., None])[: responses.n_workers]
        priors, pairs = np.exp(log_priors.astype(float)), np.nonzero(gave)
        return Estimate(
            params={"confusions": errors.transpose(0, 2, 1).copy(), "priors": priors},
            probas=probas,
            workers={"expertise": np.einsum("wkk,k->w", errors, priors)},
            losses=-solution.losses,
            # crowd-kit's objective may go on creeping up after the likelihood is level.
            converged=solution.converged or bool((-np.diff(solution.losses) < self.tol).any()),
            attributes={
                "errors_": errors_frame(errors[pairs], pairs, responses),
                "priors_": pd.Series(priors, responses.labels, name="prior"),
            },
        )

    def _crowd(
        self, responses: Responses, gave: np.ndarray, frame: pd.DataFrame | None
    ) -> CountPriors:
        strategy = self.initial_error_strategy
        mask = gave[..., None].astype(np.float32)
        if frame is None or strategy is None:
            return CountPriors._make([mask, np.zeros((1, 1, 1)), 1.0, 0.0])
        counts, listed = _initial_counts(frame, responses, gave.shape)
        if strategy == "assign":
            _check_assigned(frame, responses.workers[np.unique(np.nonzero(gave & ~listed)[0])])
        return CountPriors._make([mask, counts, float(strategy == "addition"), 0.0])

    def _memory_needed(self, responses: Responses) -> float:
        return super()._memory_needed(responses) + confusion_bytes(responses, copies=14)

    def _response_probas(self, task: np.ndarray, worker: np.ndarray) -> np.ndarray:
        return confused(self._truths(task), self.params_["confusions"], worker)


def _initial_counts(
    frame: object, responses: Responses, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """`initial_error` as [worker, given, true], and which of its rows the frame lists."""
    if not isinstance(frame, pd.DataFrame) or list(frame.index.names) != ["worker", "label"]:
        raise InputError(
            "initial_error must be a frame indexed by worker and label, as errors_ is."
        )
    values = frame.apply(pd.to_numeric, errors="coerce").where(frame.notna(), 0).to_numpy(float)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError("initial_error must hold counts or probabilities: numbers from 0 up.")
    worker = positions(responses.workers, frame.index.get_level_values("worker"))
    given = positions(responses.labels, frame.index.get_level_values("label"))
    true = positions(responses.labels, frame.columns)
    if (true < 0).all():
        raise InputError(f"initial_error's columns must be labels: {named(responses.labels)}.")
    rows = (worker >= 0) & (given >= 0)
    counts, listed = np.zeros((*shape, shape[1]), np.float32), np.zeros(shape, bool)
    cells = (worker[rows, None], given[rows, None], true[true >= 0])
    np.add.at(counts, cells, values[rows][:, true >= 0])
    listed[worker[rows], given[rows]] = True
    return counts, listed


def _check_assigned(frame: pd.DataFrame, incomplete: pd.Index) -> None:
    if len(incomplete):
        raise InputError(
            "To be assigned, initial_error needs a row for each label that each worker gave. "
            f"Rows are missing for {named(incomplete)}."
        )
    frame = frame.apply(pd.to_numeric)
    sums = frame.groupby(level="worker", observed=True).sum()
    if (frame <= 1).all(axis=None) and not np.allclose(sums, 1, atol=1e-4):
        raise InputError("In initial_error, each worker's probabilities must sum to 1 by column.")
