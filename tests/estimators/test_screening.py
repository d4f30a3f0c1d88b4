"""The test that spares costly data a search for schools. All crowds here are simulated."""

import logging

import numpy as np
import pandas as pd
import pytest

from sdr_jax import HierarchicalSDR
from sdr_jax.data import encode
from sdr_jax.estimators.hierarchical import screening
from sdr_jax.estimators.hierarchical.departures import Departures


def crowd(n_labels, divided=0.0, n_tasks=1500, per_task=5, n_workers=30, spread=1.0):
    """Every third worker reads a share of the tasks in their own way."""
    rng = np.random.default_rng(0)
    task = np.repeat(np.arange(n_tasks), per_task)
    worker = rng.random((n_tasks, n_workers)).argsort(1)[:, :per_task].ravel()
    odds = rng.normal(1.5, 0.7, n_workers)[worker] - rng.normal(0, spread, n_tasks)[task]
    slip = (rng.logistic(size=len(task)) > odds) * rng.integers(1, n_labels, len(task))
    own_view = (task < divided * n_tasks) & (worker % 3 == 0)
    label = (rng.integers(n_labels, size=n_tasks)[task] + own_view + slip) % n_labels
    return pd.DataFrame({"task": task, "worker": worker, "label": label})


def one_school(data):
    return encode(data), HierarchicalSDR(n_schools=1).fit(data).record_.crowd


def signals(data):
    departures = Departures.from_fit(*one_school(data))
    return departures.signals(departures.axes(3))


@pytest.fixture(scope="module")
def small():
    return one_school(crowd(3, 0.3, n_tasks=80, n_workers=9))


def test_the_first_axis_is_the_leading_eigenvector_of_the_dense_matrix(small):
    responses, _ = small
    shares = responses.task_votes / responses.task_sizes[:, None]
    residuals = np.zeros((responses.n_workers, responses.n_tasks, 3))
    residuals[responses.worker, responses.task] = (
        np.eye(3)[responses.label] - shares[responses.task]
    )
    squares, apart = (residuals**2).sum(2), 1 - np.eye(responses.n_workers)
    variance = (squares @ squares.T * apart).sum(1)
    scale = (variance + variance.mean()) ** -0.25
    matrix = np.einsum("atl,btl->ab", residuals, residuals) * apart * np.outer(scale, scale)
    everyone = (scale * variance)[:, None]
    contrast = np.eye(len(matrix)) - everyone @ np.linalg.pinv(everyone)
    values, vectors = np.linalg.eigh(contrast @ matrix @ contrast)
    found = Departures.from_vote(responses).axes(1)
    assert found.values[0] == pytest.approx(values[-1], rel=0.02)
    assert abs(found.places[0] @ vectors[:, -1]) > 0.99


def test_residuals_are_from_the_fits_own_posterior(small):
    responses, fitted = small
    table = np.exp(
        fitted.response.table(fitted.params, fitted.scales, fitted.scales.levels()[:, None])
    )
    own = responses.task == 0
    worker, label = responses.worker[own], responses.label[own]
    posterior = table[worker, label].prod(0) * np.exp(2 * fitted.params["label_mix"])[:, None]
    posterior *= [1, 4, 1]
    expected = (
        np.eye(3)[label] - np.einsum("wgtl,tl->wg", table[worker], posterior) / posterior.sum()
    )
    found = Departures.from_fit(responses, fitted).residuals[:, own]
    np.testing.assert_allclose(found.T @ found, expected @ expected.T, atol=1e-4)


@pytest.mark.parametrize(
    ("n_labels", "divided", "spread", "expected"),
    [(3, 0, 0.6, 0), (3, 0, 1.2, 0), (3, 0.15, 1, 1), (40, 0, 1, 0), (40, 0.1, 1, 1)],
)
def test_schools_show_and_hard_tasks_do_not(n_labels, divided, spread, expected):
    assert len(signals(crowd(n_labels, divided, spread=spread))) == expected


def test_a_unanimous_crowd_shows_nothing():
    data = crowd(3, n_tasks=80, n_workers=9)
    assert not len(signals(data.assign(label=data["task"] % 3)))


def test_more_responses_show_a_faint_school_more_clearly():
    few, many = (signals(crowd(3, 0.05, n_tasks=n)).sum() for n in (1500, 20_000))
    assert many > max(2 * few, 2)


def test_a_school_is_found_where_a_fixed_sample_would_have_too_few_responses_a_worker(monkeypatch):
    monkeypatch.setattr(screening, "_LEAST_SAMPLE", 200)
    model = HierarchicalSDR().fit(crowd(3, 0.3))
    assert ((model.workers_["school"] == 1) == (np.arange(30) % 3 == 0)).all()


@pytest.mark.parametrize(("divided", "n_schools"), [(0, 1), (0.3, 2)])
def test_costly_data_is_searched_only_where_screening_shows_a_sign(
    divided, n_schools, monkeypatch, caplog
):
    monkeypatch.setattr(screening, "_QUICK_SEARCH", 0)
    with caplog.at_level(logging.DEBUG, "sdr_jax.phases"):
        model = HierarchicalSDR().fit(crowd(3, divided))
    phases = {getattr(record, "phase", None) for record in caplog.records}
    assert model.n_schools_ == n_schools
    assert "Screening" in phases
    assert ("Trying 2 schools" in phases) == (n_schools > 1)


def test_slips_among_many_labels_make_up_no_school():
    rng = np.random.default_rng(0)
    task = np.repeat(np.arange(400), 3)
    worker = rng.random((400, 30)).argsort(1)[:, :3].ravel()
    label = np.where(rng.random(1200) < 0.75, task % 200, rng.integers(200, size=1200))
    data = pd.DataFrame({"task": task, "worker": worker, "label": label})
    assert len(data) * 200 <= screening._QUICK_SEARCH  # so the search itself is tested
    assert HierarchicalSDR(n_restarts=1).fit(data).n_schools_ == 1


def test_one_school_is_the_same_from_the_kernel_of_two():
    data = crowd(3, n_tasks=300)
    searched, alone = (HierarchicalSDR(n_schools=one).fit(data) for one in ("auto", 1))
    assert searched.n_schools_ == 1
    np.testing.assert_allclose(searched.probas_, alone.probas_, atol=1e-3)
    np.testing.assert_allclose(
        searched.workers_["expertise"], alone.workers_["expertise"], atol=1e-3
    )
