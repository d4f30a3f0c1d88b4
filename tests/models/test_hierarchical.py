"""Hierarchical SDR's kernel against brute force, NumPyro's enumeration and the sampler's density.

Every response model in `RESPONSE_MODELS` is tested, so a new one needs no test of its own here.
"""

import io
import zipfile
from functools import partial
from itertools import product

import jax
import numpy as np
import pytest
from numpyro.infer.util import log_density
from scipy.special import logsumexp, softmax

from sdr_jax.data import encode
from sdr_jax.engine import Covariates, Engine, Schedule
from sdr_jax.estimators import saving
from sdr_jax.estimators.hierarchical.calibration.calibrator import Calibrator
from sdr_jax.estimators.hierarchical.crowd import Crowd
from sdr_jax.models.batch import Batch, take_block
from sdr_jax.models.hierarchical import definition, prior
from sdr_jax.models.hierarchical.density import QUEUE
from sdr_jax.models.hierarchical.kernel import HierarchicalKernel, gains_by_school
from sdr_jax.models.hierarchical.prior import LEVEL_WEIGHTS, Scales
from sdr_jax.models.hierarchical.response import RESPONSE_MODELS, Confusions, Scale
from sdr_jax.models.hierarchical.summary import (
    DifficultyGrid,
    SummaryInputs,
    SummaryKernel,
    _answers,
)
from sdr_jax.models.kernel import State, Step, sweep
from sdr_jax.posterior import hierarchical_steps
from tests.helpers import crowd

N_WORKERS, SCALES = 5, Scales()
RESPONSES = encode(crowd(12, N_WORKERS, per_task=4)[0].sample(frac=0.8, random_state=0))
SCHOOL = np.array([0, 1, 1, 0, 0], np.int32)
QUEUES = np.float32(np.random.default_rng(0).normal(0, 0.5, (RESPONSES.n_tasks, 3)))
EVERY_RESPONSE = [kind(3) for kind in RESPONSE_MODELS]


@pytest.fixture(scope="module")
def data():
    return Engine(most_devices=1).place(RESPONSES, None, Covariates({QUEUE: QUEUES}))


def random_state(data, response, n_schools=2):
    """A kernel, and random parameters for the real workers, with the spare ones at rest."""
    rng, kernel = (
        np.random.default_rng(0),
        HierarchicalKernel(data.n_workers, 3, response, n_schools),
    )
    state = kernel.initial_state(data.activity > 0, SCALES)
    params = {
        name: np.float32(rng.normal(0, 0.7, state.params[name].shape))
        * (state.active if term.per_worker else 1)
        for name, term in kernel.density.terms.items()
    }
    school = np.pad(SCHOOL * (n_schools - 1), (0, data.n_workers - N_WORKERS))
    return kernel, state._replace(
        params=params,
        school=school,
        memberships=np.eye(n_schools)[school],
        allows_opinions=np.ones(2, bool),
        imagined=kernel.density.imagined_tasks(data.worker_votes, data.n_tasks),
    )


def joint_states(response, params, school):
    """By brute force: [task, state] log joints, with each state's level and labels by school."""
    tables = [response.log_probs(params, SCALES, SCALES.levels()[:, None])]
    if prior.has_opinions(params):
        plain = prior.on_opinions(params, response.terms())
        tables.append(response.log_probs(plain, SCALES, np.zeros((1, 1))))
    table, truths = np.concatenate(tables, axis=2), range(response.n_truths)
    before = jax.device_get(prior.task_prior(params, response.per_label, np.log(LEVEL_WEIGHTS)))
    schools, columns, described = range(len(before.open_truth)), [], []
    of_queue = QUEUES.repeat(response.per_label, axis=1)
    states = [
        ((one,) * len(schools), before.closed_truth[one] + before.closed_level, of_queue[:, one])
        for one in truths
    ]
    for own in product(truths, repeat=len(schools)):
        states.append((own, before.open_truth[schools, own].sum() + before.open_level, 0))
    for level, (own, log_prior, queue) in product(range(table.shape[2]), states):
        each = table[
            RESPONSES.label, np.array(own)[school[RESPONSES.worker]], level, RESPONSES.worker
        ]
        columns.append(np.bincount(RESPONSES.task, each) + log_prior[level] + queue)
        described.append((level, *np.array(own) // response.per_label))
    return np.stack(columns, 1), np.array(described)


def brute_force(response, params, school):
    return logsumexp(joint_states(response, params, school)[0], axis=1).sum()


@pytest.fixture(
    scope="module", params=[(Confusions(3), 1), *((one, 2) for one in EVERY_RESPONSE)], ids=str
)
def swept(request, data):
    kernel, state = random_state(data, *request.param)
    return kernel, state, statistics(kernel, state, data)


def statistics(kernel, state, data):
    @jax.jit
    def run(state):
        view, step = kernel.prepare(state), Step(0, np.zeros(2, np.uint32))
        zeros = kernel.zero_statistics(view)
        return sweep(kernel.e_step, view, zeros, State(state), Batch(data.buckets), step)[0]

    return run(state)


def test_likelihood_equals_brute_force(swept):
    kernel, state, stats = swept
    expected = brute_force(kernel.response, state.params, state.school)
    np.testing.assert_allclose(stats.log_likelihood, expected, rtol=1e-5)


def of_the_numpyro_model(density, state, data):
    funsor = pytest.importorskip("numpyro.contrib.funsor", exc_type=ImportError)
    block = jax.tree.map(lambda x: np.asarray(x)[0, ..., : RESPONSES.n_tasks], data.buckets[0])
    cells = block.worker, block.present, block.label
    given = {
        "scales": SCALES,
        "imagined": state.imagined,
        "school": state.school,
        "queue": block.of_tasks[QUEUE],
    }
    model = partial(definition.model, *cells, density=density, n_workers=data.n_workers, **given)
    return lambda params: funsor.log_density(funsor.enum(model, -3), (), {}, params)[0]


def of_nuts(density, state, data):
    codes = RESPONSES.task, RESPONSES.worker, RESPONSES.label
    study = hierarchical_steps.Study(*codes, data.gold, SCALES, state.imagined, QUEUES.T)
    given = density, data.n_workers, study, state.school
    return lambda params: log_density(hierarchical_steps.model, given, {}, params)[0]


@pytest.mark.parametrize("other", [of_the_numpyro_model, of_nuts])
def test_the_fits_density_and_gradient_equal_those(swept, data, other):
    kernel, state, stats = swept
    log_joint, n_spare = other(kernel.density, state, data), data.n_workers - N_WORKERS

    def without_spare_workers(params):
        return log_joint(params) - n_spare * prior.log_school_shares(params)[0]

    expected, expected_slopes = jax.jit(jax.value_and_grad(without_spare_workers))(state.params)
    at_modes = sum(
        term.distribution().log_prob(0.0) * state.params[name].size
        for name, term in kernel.density.terms.items()
    )
    of_schools = prior.log_school_shares(state.params)[state.school[:N_WORKERS]].sum()
    of_params = kernel.density.log_prior(state.params, state.imagined) + at_modes
    np.testing.assert_allclose(stats.log_likelihood + of_params + of_schools, expected, rtol=1e-5)
    gradient = jax.jit(jax.grad(kernel.expected_log_density))
    slopes = gradient(state.params, state._replace(counts=stats.counts))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-4), slopes, expected_slopes)


def test_a_workers_switch_gain_is_the_exact_change_in_likelihood(swept):
    kernel, state, stats = swept
    likelihood = partial(brute_force, kernel.response, state.params)
    before, gains = likelihood(state.school), gains_by_school(stats, state.school)
    for worker, school in product(range(N_WORKERS), range(kernel.n_schools)):
        moved = np.where(np.arange(len(state.school)) == worker, school, state.school)
        change = likelihood(moved) - before
        assert gains[worker, school] == pytest.approx(change, abs=2e-4)


def test_switch_gains_among_three_schools_go_to_the_right_school(data):
    kernel, state = random_state(data, Confusions(3), 3)
    state = state._replace(school=np.arange(data.n_workers, dtype=np.int32) % 3)
    test_a_workers_switch_gain_is_the_exact_change_in_likelihood(
        (kernel, state, statistics(kernel, state, data))
    )


def test_the_sampler_matches_the_brute_force_posterior_of_schools(data):
    kernel, state = random_state(data, Confusions(3))
    params = state.params | {"openness": np.float32(1.5), "crowd_expertise": np.float32(1)}
    log_shares = np.asarray(prior.log_school_shares(params))
    states = np.array(list(product(range(2), repeat=N_WORKERS)))
    weights = softmax(
        [brute_force(kernel.response, params, s) + log_shares[s].sum() for s in states]
    )

    start = State(state._replace(params=params))
    end = Engine(most_devices=1).run(kernel, start, data, Schedule(6000)).state.shared
    np.testing.assert_allclose(end.memberships[:N_WORKERS, 1], weights @ states, atol=0.04)


SLIPS = np.array([0.1, 0.2, 0.4, 0.2])


def summary_inputs(response, state, schools, weighs_draws=False):
    """For the fit's own levels, and a crowd that is the first worker of school 0."""
    chances = np.exp(response.full_table(state.params, SCALES, SCALES.levels()))
    chances = chances[: state.n_schools] * np.eye(state.n_schools)[0, :, None, None, None]
    slips = np.outer(SLIPS[: chances.shape[-1]], np.ones(response.n_truths))
    grid = DifficultyGrid(
        SCALES.levels(), np.log(LEVEL_WEIGHTS), np.ones(len(slips)), slips, slips > 0.3
    )
    return SummaryInputs(
        params=state.params,
        scales=SCALES,
        grid=grid,
        schools=schools,
        n_draws=len(schools),
        weighs_draws=weighs_draws,
        vote_weights=np.ones(len(state.school)),
        occupied=np.ones(state.n_schools, bool),
        crowd_chances=chances,
        ratings=chances[:, -1] + 0.5 * chances[::-1, 0],
    )


def summarised(kernel, inputs, data):
    summary = SummaryKernel(kernel.density)
    return Engine(most_devices=1).task_results(summary, State(inputs), data)


@pytest.mark.parametrize("weighs_draws", [False, True])
def test_each_tasks_summary_equals_brute_force(data, weighs_draws):
    kernel, state = random_state(data, Confusions(3))
    schools = np.stack([state.school, np.roll(state.school, 1)])
    inputs = summary_inputs(kernel.response, state, schools, weighs_draws)
    found = summarised(kernel, inputs, data)

    (one, states), (other, _) = (joint_states(kernel.response, state.params, s) for s in schools)
    posterior = (softmax(one, 1) + softmax(other, 1)) / 2
    posterior = softmax(np.logaddexp(one, other), 1) if weighs_draws else posterior
    level, first, second = states.T
    close, differ = partial(np.testing.assert_allclose, atol=1e-5), first != second
    close(found.levels, posterior @ np.eye(4)[level])
    close(found.answers[:, 1], posterior @ np.eye(3)[second])
    close(found.p_subjective, posterior @ differ)
    close(found.subjectivity, 1 + posterior @ differ)
    close(found.p_hard, posterior @ ((level == 2) & ~differ))
    close(found.difficulty, posterior @ SLIPS[level])
    close(found.shares, posterior @ inputs.crowd_chances[0, :, first, level])
    rating = inputs.ratings[0, first, level] + inputs.ratings[1, second, level]
    close(found.mean_square, posterior @ rating**2)


def test_on_a_scale_schools_that_are_a_step_apart_hold_one_answer():
    within = np.random.default_rng(0).dirichlet(np.ones(5), 3)
    chances = jax.numpy.asarray(within[..., None, None])
    alike, n_answers = _answers(chances, Scale(5).near(chances), np.ones(3, bool))
    a, b, c = np.indices((5, 5, 5))
    joint, far = within[0, a] * within[1, b] * within[2, c], lambda x, y: abs(x - y) > 1
    assert alike.item() == pytest.approx(joint[~far(a, b) & ~far(a, c)].sum(), abs=1e-5)
    expected = (joint * (1 + far(a, b) + (far(a, c) & far(b, c)))).sum()
    assert n_answers.item() == pytest.approx(expected, abs=1e-5)


def test_an_empty_school_makes_no_task_subjective(data):
    kernel, state = random_state(data, Confusions(3))
    inputs = summary_inputs(kernel.response, state, np.zeros((2, data.n_workers), int))
    found = summarised(kernel, inputs._replace(occupied=np.array([True, False])), data)
    np.testing.assert_allclose(found.subjectivity + found.p_subjective, 1, atol=1e-5)


def test_a_full_hedge_is_the_smoothed_vote(data):
    kernel, state = random_state(data, Confusions(3), n_schools=1)
    found = summarised(kernel, summary_inputs(kernel.response, state, state.school[None]), data)
    hedged = Calibrator(hedge=1.0).by_school(found, RESPONSES)
    votes = RESPONSES.task_votes + 0.5 / 3
    np.testing.assert_allclose(hedged[:, 0], votes / votes.sum(1, keepdims=True), atol=1e-5)


def saved_and_loaded(value):
    with zipfile.ZipFile(io.BytesIO(), "w") as archive:
        return saving.unpack(saving._pack(value, archive), archive)


@pytest.mark.parametrize("response", EVERY_RESPONSE, ids=str)
def test_a_saved_crowd_predicts_from_its_own_confusions(data, response):
    loaded = saved_and_loaded(Crowd.of(response, random_state(data, response)[1], data))
    confusions, truths = loaded.confusions(), np.random.default_rng(0).dirichlet(np.ones(3), 5)
    assert loaded.response == response
    expected = np.einsum("wt,wtk->wk", truths, confusions)
    truths = np.repeat(truths, response.per_label, axis=1) / response.per_label
    np.testing.assert_allclose(loaded.responses_to(truths, np.zeros(5)), expected, rtol=1e-5)


@pytest.mark.parametrize("response", EVERY_RESPONSE, ids=str)
def test_the_summary_lowers_for_cuda(data, response):
    fitting, state = random_state(data, response)
    kernel = SummaryKernel(fitting.density)
    inputs = jax.tree.map(jax.numpy.asarray, summary_inputs(response, state, state.school[None]))
    summarise = jax.jit(
        lambda: tuple(
            kernel.task_results(kernel.prepare(inputs), None, take_block(data.buckets[0], 0))
        )
    )
    assert jax.export.export(summarise, platforms=["cuda"])().platforms == ("cuda",)
