"""Rings: workers who copy one source, and so agree on nearly everything, slips included.

A real school agrees too, but its members slip apart from each other. Good workers agree too, but
only as far as their agreement with everyone else explains. A ring is a set that does neither.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components
from scipy.special import betaln, expit

from sdr_jax.data import Responses
from sdr_jax.diagnostics.agreement import Discord, Overlap, Pairs

COPYING = 0.8  # the kappa within a ring, at least
DUPLICATING = 0.95  # the same, where close agreement is normal: in a panel, or on opinions
# A ring's discord is surely under both shares of one of these: of what independent workers of their
# skill would have, and of that among able outsiders. So no school that is like the rest is a ring.
_MARKS = np.array([[0.2, 0.9], [0.33, 0.45]])
_SURE = 0.95
_P_VALUE = 0.01  # that chance gives any such set
_LEAST_CONSENSUS = 0.15  # outsiders with a lower kappa among themselves are no yardstick
_LEAST_DISCORD = 200  # pairs of responses that chance would have differ, to measure a yardstick
_LEAST_SHARED_SLIPS = 5  # tasks. Without them, those who are always right would look like copiers
_MOST_SETS = 1000


@dataclass(frozen=True)
class Rings:
    """`leader` is the first member of each worker's ring, or else the worker themselves."""

    leader: np.ndarray

    @classmethod
    def none(cls, n_workers: int) -> "Rings":
        return cls(np.arange(n_workers))

    @classmethod
    def find(
        cls,
        overlap: Overlap,
        pairs: Pairs,
        school: np.ndarray,
        least_kappa: float,
        is_cleared: Callable[[np.ndarray], bool] = lambda members: False,
    ) -> "Rings":
        """`is_cleared` may know from outside the responses that a set is honest."""
        leader, free = np.arange(len(school)), np.ones(len(school), bool)
        for suspects, is_chain in _suspects(overlap, pairs, school, least_kappa):
            if (suspects := suspects & free).sum() < 2:
                continue
            near, outsiders = overlap.around(suspects), free & ~suspects
            with_them = near.with_set(suspects)
            if with_them.among(suspects).kappa < least_kappa:
                continue
            if _shared_slips(near.responses, suspects) < _LEAST_SHARED_SLIPS:
                continue
            # The most careful members of a real school are explained by the rest of it.
            schoolmates = outsiders & (school == np.bincount(school[suspects]).argmax())
            rulings = [
                _copies(near, with_them, suspects, one, is_chain)
                for one in (outsiders, schoolmates)
            ]
            if rulings[0] and rulings[1] is not False:
                members = _members(near, with_them, suspects, outsiders) & free
                if members.sum() > 1 and not is_cleared(members):
                    leader[members], free[members] = members.argmax(), False
        return cls(leader)

    @property
    def sizes(self) -> np.ndarray:
        """Of each worker's ring: 1 for those in none."""
        return np.bincount(self.leader)[self.leader]

    @property
    def numbers(self) -> np.ndarray:
        """Each worker's ring, counted from 1, or 0."""
        heads = (self.sizes > 1) & (self.leader == np.arange(len(self.leader)))
        return np.where(self.sizes > 1, heads.cumsum()[self.leader], 0)

    def fellows(self) -> np.ndarray:
        """Another member of each worker's ring, or -1."""
        workers = np.arange(len(self.leader))
        followers = workers[self.leader != workers]
        fellows = np.full(len(workers), -1)
        fellows[followers], fellows[self.leader[followers]] = self.leader[followers], followers
        return fellows

    def __bool__(self) -> bool:
        return bool((self.sizes > 1).any())

    def among(self, workers: np.ndarray) -> "Rings":
        """For these workers, by position. Position -1 is a stranger, who is in no ring."""
        rings = np.where(workers < 0, -1 - np.arange(len(workers)), self.leader[workers])
        _, first, ring = np.unique(rings, return_index=True, return_inverse=True)
        return Rings(first[ring])

    def merge(self, responses: Responses) -> Responses:
        """A ring's responses to a task become one, the commonest, given by its leader."""
        if not self:
            return responses
        in_ring, n_labels = (self.sizes > 1)[responses.worker], responses.n_labels
        pairs = responses.task.astype(np.int64) * len(self.leader) + self.leader[responses.worker]
        cells = pairs * n_labels + responses.label
        copied, counts = np.unique(cells[in_ring], return_counts=True)
        ties = responses.signatures.lots(copied // n_labels // len(self.leader), copied % n_labels)
        copied = copied[np.lexsort((ties, -counts, copied // n_labels))]
        commonest = copied[np.diff(copied // n_labels, prepend=-1) > 0]
        pairs, label = np.divmod(np.sort(np.concatenate([cells[~in_ring], commonest])), n_labels)
        task, worker, label = np.array([*np.divmod(pairs, len(self.leader)), label], np.int32)
        return replace(responses, task=task, worker=worker, label=label, time=None)


def _suspects(
    overlap: Overlap, pairs: Pairs, school: np.ndarray, least_kappa: float
) -> Iterator[tuple[np.ndarray, bool]]:
    """Each school, which shows a ring whose members share few tasks, then chains of close pairs."""
    for number in range(school.max() + 1 if school.any() else 0):
        able = _able(overlap, school == number, leniency=0)
        if overlap.with_set(able).among(able).kappa >= least_kappa:
            yield able, False
    _, seen, by_chance = pairs.discord
    close = (pairs.discord.kappa >= least_kappa) & (seen + 2 * np.sqrt(seen + 1) <= 0.3 * by_chance)
    one, other, n = pairs.one[close], pairs.other[close], len(school)
    links = sparse.coo_array((np.ones(len(one)), (one, other)), shape=(n, n))
    chain = connected_components(links, directed=False)[1]
    evidence = np.bincount(chain[one], by_chance[close] / 2, 1)
    for number in np.argsort(-evidence, kind="stable")[:_MOST_SETS]:
        if evidence[number] >= np.log(n**2 / 2 / _P_VALUE):  # or not even full agreement would do
            yield chain == number, True


def _able(overlap: Overlap, members: np.ndarray, leniency: float = 1.0) -> np.ndarray:
    """Those who agree with the other members half as well as the better of them do.

    `leniency` is in standard errors: of light workers, keeping only the lucky fakes agreement.
    """
    doubt = leniency / np.sqrt(np.maximum(overlap.responses.worker_sizes, 1))
    for _ in range(2):
        found = overlap.with_set(members)
        known = members & (found.by_chance > 1e-3)
        if not known.any():
            return known
        kappa, weights = found.kappa[known], np.sqrt(found.by_chance[known])
        better = np.quantile(kappa, 0.75, weights=weights, method="inverted_cdf")
        members = known & (found.kappa + doubt >= better / 2)
    return members


def _shared_slips(responses: Responses, suspects: np.ndarray) -> int:
    """On how many tasks two suspects or more give a label that the others' vote is against."""
    theirs, others = (responses.weighted_votes(side) for side in (suspects, ~suspects))
    return int(((theirs >= 2) & (others < others.max(1, keepdims=True))).any(1).sum())


def _copies(
    near: Overlap, with_them: Discord, suspects: np.ndarray, others: np.ndarray, is_chain: bool
) -> bool | None:
    """By the yardstick of these others. None if they agree too little to be one.

    Independent workers' kappas are products of their skills, which predicts that within a set.
    """
    within, others = with_them.among(suspects), _able(near, others)
    theirs = near.with_set(others).among(others)
    if theirs.by_chance < _LEAST_DISCORD or theirs.kappa < _LEAST_CONSENSUS:
        return None
    explained = within.by_chance * (1 - with_them.among(others).kappa ** 2 / theirs.kappa)
    usual = min(within.pairs * theirs.rate, within.by_chance * (1 - theirs.kappa))
    # A response is one piece of evidence, however many pairs it is in.
    scale = min(near.responses.worker_sizes[suspects].sum() / within.pairs, 0.5)
    most = stats.gamma.ppf(_SURE, scale * within.seen + 1) / scale
    if not (most <= _MARKS * [explained, usual]).all(1).any():
        return False
    # The set is one of very many of its size. A chain was even picked for its close agreement.
    n, k = np.count_nonzero(near.responses.worker_sizes), suspects.sum()
    log_sets = -np.log(n + 1) - betaln(n - k + 1, k + 1)
    expected = min(explained, usual) if is_chain else explained
    log_p = stats.poisson.logcdf(scale * within.seen, scale * expected)
    return bool(log_p + log_sets < np.log(_P_VALUE))


def _members(
    near: Overlap, found: Discord, suspects: np.ndarray, outsiders: np.ndarray
) -> np.ndarray:
    """Everyone whose discord with the suspects is far likelier a member's than an outsider's."""
    inside = max(1 - found.among(suspects).kappa, 0.02)
    outside = max(1 - found.among(_able(near, outsiders)).kappa, 2 * inside)
    company = suspects @ near.answered
    n_shared = np.where(suspects, near.answered @ (company > 1), near.answered @ (company > 0))
    _, seen, by_chance = (one * n_shared / np.maximum(found.pairs, 1) for one in found)
    log_odds = seen * np.log(inside / outside) + by_chance * (outside - inside)
    prior = np.log(suspects.sum() / np.count_nonzero(near.responses.worker_sizes))
    return expit(prior + log_odds) >= _SURE
