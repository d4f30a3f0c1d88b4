"""States with another number of schools, such as those from which a search starts."""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Bool, Float

from sdr_jax.models.hierarchical.kernel import HierarchicalState
from sdr_jax.models.hierarchical.prior import BY_SCHOOL, OF_OPINIONS, Params

_ADAM_COUNT_AFTER_SPLIT = 100  # the step size returns to what it was then


def cuts(
    state: HierarchicalState,
    kinds: Sequence[Float[np.ndarray, "axis worker"]],
    n_cuts: int,
    share: float | None = None,
) -> list[Bool[np.ndarray, " worker"]]:
    """Who joins the new school in each start: those above the mean of an axis, or its top `share`.

    The kinds of axis take turns. Each school so far has likely used up an axis, so the next leads.
    """
    active = state.active

    def cut(number: int) -> np.ndarray:
        turn, kind = divmod(number, len(kinds))
        order = list(dict.fromkeys([state.n_schools - 1, *range(len(kinds[kind]))]))
        axis = kinds[kind][order[turn % len(order)] % len(kinds[kind])]
        places = np.pad(axis, (0, len(active) - len(axis)))
        line = places[active].mean() if share is None else np.quantile(places[active], 1 - share)
        return active & (places > line)

    return list(map(cut, range(n_cuts)))


def split_school(
    state: HierarchicalState, template: HierarchicalState, joins: np.ndarray | None
) -> HierarchicalState:
    """With a new school of the workers marked in `joins`. With None, no one may join it.

    `template` is an initial state with that one school more.
    """
    school = state.memberships.argmax(1)
    school = school if joins is None else np.where(joins, state.n_schools, school)
    params, nu = (template.params | _with_another_school(p) for p in (state.params, state.adam.nu))
    # Adam's bias correction is long past, so a second moment of 0 would make a huge first step.
    nu |= {name: nu[name] + 1 for name in ("openness", *OF_OPINIONS, *BY_SCHOOL)}
    return template._replace(
        params=params,
        adam=template.adam._replace(count=np.int32(_ADAM_COUNT_AFTER_SPLIT), nu=nu),
        school=school,
        memberships=np.eye(template.n_schools)[school],
        allowed=np.r_[state.allowed, joins is not None],
        allows_opinions=state.allows_opinions,
    )


def as_first_of_two(state: HierarchicalState, template: HierarchicalState) -> HierarchicalState:
    """One school's start, for the kernel of two. `template` is that kernel's initial state."""
    return template._replace(
        params=template.params | _with_another_school(state.params),
        allowed=np.array([True, False]),
        allows_open=np.False_,
    )


def only_first(state: HierarchicalState, template: HierarchicalState) -> HierarchicalState:
    """The one school of a fitted `as_first_of_two`. `template` is the state that it was given."""

    def cut(values: np.ndarray, like: np.ndarray) -> np.ndarray:
        return values[tuple(map(slice, like.shape))]

    def of_one(params: Params) -> Params:
        return {name: cut(params[name], like) for name, like in template.params.items()}

    return template._replace(
        params=of_one(state.params),
        adam=state.adam._replace(mu=of_one(state.adam.mu), nu=of_one(state.adam.nu)),
        counts=jax.tree.map(cut, state.counts, template.counts),
    )


def _with_another_school(params: Params) -> Params:
    return params | {name: np.insert(params[name], len(params[name]), 0, 0) for name in BY_SCHOOL}


def has_empty_school(state: HierarchicalState) -> bool:
    return len(np.unique(state.memberships[state.active].argmax(1))) < state.n_schools
