"""Hierarchical SDR's continuous parameters, their priors, and the prior over a task's truths.

Every parameter is held in units of its prior's scale, around 0, so one step size suits them all.
"""

from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jaxtyping import Array, Bool, Float
from scipy import special

from sdr_jax.models.kernel import Leaf

Params = dict[str, Leaf]
BY_SCHOOL = ("leanings", "school_sizes")  # the parameters whose first axis is the schools
OF_OPINIONS = ("opinion_share", "cohesion")

# Three-point Gauss-Hermite quadrature of a standard normal: an easy, a usual and a hard task.
LEVELS = np.sqrt(3, dtype=np.float32) * np.array([-1, 0, 1], np.float32)
LEVEL_WEIGHTS = np.array([1, 4, 1], np.float32) / 6
IMPOSSIBLE = -1e9  # a log probability that is finite, so that gradients stay finite too

_TYPICAL_EXPERTISE = 1.5  # log odds: right four times in five, with two labels
_TYPICAL_OPENNESS = -1.0  # log odds: about a quarter of tasks are open to interpretation
_TYPICAL_CLOSED_OPINION = -2.0  # log odds: on few closed tasks does skill count for nothing
_TYPICAL_COHESION = 2.0  # log odds: on a matter of opinion, one in eight departs from their school
_LABEL_SCALE = 2.0  # wide enough for a label that is a hundred times rarer than another
_LEANING_SCALE = 0.7  # on open tasks, a school may favour a label two to one
# With more labels, leanings would learn single slips by heart, and so make up a school.
_MOST_LEANING_LABELS = 32
# Heavy tails let a worker be constant or reversed without loosening the prior for everyone.
_TAIL_DEGREES = 4.0


class Scales(NamedTuple):
    """The prior scales that a user can set."""

    expertise_scale: float = 0.7
    bias_scale: float = 0.7
    confusion_scale: float = 0.3
    difficulty_scale: float = 0.6

    def levels(self) -> Float[Leaf, " level"]:
        """The difficulties that a fit sums over."""
        return self.difficulty_scale * LEVELS


class Term(NamedTuple):
    """The prior of a parameter: standard normal for the crowd's, heavy-tailed for a worker's."""

    shape: tuple[int, ...] = ()
    per_worker: bool = False  # adds a last axis to the shape

    def full_shape(self, n_workers: int) -> tuple[int, ...]:
        return (*self.shape, n_workers) if self.per_worker else self.shape

    def distribution(self) -> dist.Distribution:
        return dist.StudentT(_TAIL_DEGREES) if self.per_worker else dist.Normal()

    def log_prior(self, value: Array) -> Array:
        """Measured from the mode, so that spare workers, who rest there, add nothing."""
        if self.per_worker:
            return -(_TAIL_DEGREES + 1) / 2 * jnp.log1p(value**2 / _TAIL_DEGREES).sum()
        return -0.5 * (value**2).sum()


def all_terms(
    of_response: dict[str, Term], n_labels: int, n_schools: int, opinions: bool = False
) -> dict[str, Term]:
    """Every parameter by name, given the response model's own.

    With `opinions`, a task may be a matter of opinion, on which skill counts for nothing.
    """
    return {
        "crowd_expertise": Term(),
        "expertise": Term(per_worker=True),
        **of_response,
        "label_mix": Term((n_labels,)),
        "openness": Term(),
        "leanings": Term((n_schools, n_labels)),
        "school_sizes": Term((n_schools,)),
        **({"opinion_share": Term((2,)), "cohesion": Term()} if opinions else {}),
    }


def has_opinions(params: Params) -> bool:
    return OF_OPINIONS[0] in params


def crowd_expertise(params: Params) -> Float[Leaf, ""]:
    return _TYPICAL_EXPERTISE + params["crowd_expertise"]


def expertise(params: Params, scales: Scales) -> Float[Leaf, " worker"]:
    """The log odds of the truth against any one other label, before habits and difficulty."""
    return crowd_expertise(params) + scales.expertise_scale * params["expertise"]


def on_opinions(params: Params, habits: Iterable[str]) -> Params:
    """The parameters under which everyone answers a matter of opinion.

    The schools' cohesion takes the place of expertise, and habits are left out.
    """
    cohesion = _TYPICAL_COHESION + params["cohesion"]
    plain = {name: 0 * params[name] for name in ("expertise", *habits)}
    return params | plain | {"crowd_expertise": cohesion - _TYPICAL_EXPERTISE}


class TaskPrior(NamedTuple):
    """Log probabilities. An open task has a truth for each school, and a closed task has one.

    A model with opinions has one more level, after those of difficulty: a matter of opinion.
    """

    closed_truth: Float[Leaf, " truth"]
    closed_level: Float[Leaf, " level"]  # jointly with being closed
    open_truth: Float[Leaf, "school truth"]
    open_level: Float[Leaf, " level"]  # jointly with being open


def task_prior(
    params: Params,
    per_label: int,
    log_levels: Float[Leaf, " level"],
    allows_opinions: Bool[Array, "2"] | bool = True,
    allows_open: Bool[Array, ""] | bool = True,
) -> TaskPrior:
    """`per_label` truths stand for each label, and `log_levels` is the prior over difficulty."""

    def over_truths(logits: Array) -> Array:
        return jax.nn.log_softmax(jnp.repeat(logits, per_label, axis=-1))

    logits = _LABEL_SCALE * params["label_mix"]
    closed_level = open_level = jnp.asarray(log_levels)
    if len(params["leanings"]) == 1:
        truth = over_truths(logits)
        return TaskPrior(truth, closed_level, truth[None], open_level + IMPOSSIBLE)
    if has_opinions(params):
        shares = jnp.where(allows_opinions, opinion_odds(params), IMPOSSIBLE)
        closed_level, open_level = (
            jnp.append(log_levels + jax.nn.log_sigmoid(-odds), jax.nn.log_sigmoid(odds))
            for odds in shares
        )
    open_odds = jnp.where(allows_open, openness(params), IMPOSSIBLE)
    leaning_scale = _LEANING_SCALE if len(logits) <= _MOST_LEANING_LABELS else 0.0
    return TaskPrior(
        closed_truth=over_truths(logits),
        closed_level=jax.nn.log_sigmoid(-open_odds) + closed_level,
        # Open tasks are less often of the commonest label, and each school leans its own way.
        open_truth=over_truths(logits / 2 + leaning_scale * params["leanings"]),
        open_level=jax.nn.log_sigmoid(open_odds) + open_level,
    )


def log_label_mix(params: Params, per_label: int) -> Float[Leaf, " truth"]:
    return log_softmax((_LABEL_SCALE * params["label_mix"]).repeat(per_label))


def opinion_odds(params: Params) -> Float[Leaf, "2"]:
    """The log odds that a closed task, and that an open one, is a matter of opinion.

    Closed tasks need the level too. Otherwise any task on which skill fails would be called open.
    """
    return params["opinion_share"] + np.array([_TYPICAL_CLOSED_OPINION, 0], np.float32)


def openness(params: Params) -> Float[Leaf, ""]:
    """The log odds that a task is open."""
    return _TYPICAL_OPENNESS + params["openness"]


def log_school_shares(params: Params, allowed: Bool[Array, " school"] | bool = True) -> Array:
    return jax.nn.log_softmax(jnp.where(allowed, params["school_sizes"], -1e4))


def log_softmax(logits: Leaf) -> Leaf:
    """Over the first axis. NumPy's arrays stay NumPy's, so reading a fit compiles nothing."""
    return (special if isinstance(logits, np.ndarray) else jax.nn).log_softmax(logits, axis=0)
