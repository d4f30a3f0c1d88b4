"""Adding a batch of responses to earlier ones, without reading those again."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sdr_jax.data.arrays import threads
from sdr_jax.data.arrays.responses import Responses
from sdr_jax.data.cleaning.labels import check_categories
from sdr_jax.data.cleaning.numbering import NumberedResponses, require_same_rows
from sdr_jax.data.cleaning.repeats import latest
from sdr_jax.data.cleaning.similar_ids import name_similar
from sdr_jax.data.columns.coded import Coded, concatenate
from sdr_jax.data.columns.lookup import positions
from sdr_jax.data.columns.spellings import unify_types
from sdr_jax.data.notices import Notices, announce


class _Rows(NamedTuple):
    """Responses in the order of their keys."""

    key: np.ndarray  # of the task, worker and label
    pair: np.ndarray  # of the task and worker
    time: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, responses: Responses, n_labels: int) -> "_Rows":
        return cls(keys, keys // n_labels, times_of(responses)).sorted()

    def codes(self, n_workers: int, n_labels: int) -> pd.DataFrame:
        task, worker = np.divmod(self.pair, n_workers)
        return pd.DataFrame({"task": task, "worker": worker, "label": self.key % n_labels})

    def take(self, rows: np.ndarray) -> "_Rows":
        return _Rows(*(column[rows] for column in self))

    def sorted(self) -> "_Rows":
        if (self.key[1:] >= self.key[:-1]).all():
            return self
        return self.take(np.argsort(self.key, kind="stable"))  # Sorted runs merge in linear time.


def joined(old: Responses, new: Responses) -> Responses:
    """Both together. Where a worker has answered a task again, the later response stands.

    That is the new batch's, unless times show otherwise. So a batch that is sent twice counts once.
    """
    notices = Notices()
    tasks, workers, labels = (
        _union(getattr(old, name), getattr(new, name), notices)
        for name in ("tasks", "workers", "labels")
    )
    check_categories(labels)
    n_workers, n_labels = len(workers.values), len(labels.values)

    def keys(part: Responses, end: int) -> np.ndarray:
        """One sortable number for each response. `end` is 0 for the old ones, and 1 for the new."""
        task, worker, label = (
            threads.take(np.split(union.codes, [size])[end], codes)
            for union, size, codes in (
                (tasks, old.n_tasks, part.task),
                (workers, old.n_workers, part.worker),
                (labels, old.n_labels, part.label),
            )
        )
        return (task * np.int64(n_workers) + worker) * n_labels + label

    earlier, later = _Rows.of(keys(old, 0), old, n_labels), _Rows.of(keys(new, 1), new, n_labels)
    if isinstance(new, NumberedResponses):
        had, sent = (rows.codes(n_workers, n_labels) for rows in (earlier, later))
        require_same_rows(had, sent, new.numbering, "The batch", "the model")
    later = _without_outdated(later, earlier.take(_again(earlier, later)), notices)
    both = _merged(earlier, later, notices)
    time = None if old.time is None and new.time is None else both.time
    task, worker = np.divmod(both.pair, n_workers)
    label = Coded((both.key % n_labels).astype(np.int32), labels.values)
    # A label that only outdated responses bring is left out with them.
    label = label.keeping(np.union1d(labels.codes[: old.n_labels], np.flatnonzero(label.counts())))
    announce(notices.lines())
    return Responses(
        task.astype(np.int32),
        worker.astype(np.int32),
        label.codes,
        tasks.values.rename("task"),
        workers.values.rename("worker"),
        label.values.rename("label"),
        tuple(dict.fromkeys([*new.notices, *notices.lines()])),
        text=_texts(old, new, tasks),
        time=time,
    )


def _again(earlier: _Rows, later: _Rows) -> np.ndarray:
    """Which earlier rows have a later one's task and worker. Only the few later ones are sought."""
    first = np.searchsorted(earlier.pair, pairs := np.unique(later.pair))
    counts = np.searchsorted(earlier.pair, pairs, "right") - first
    again = np.zeros(len(earlier.pair), bool)
    again[np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)] = True
    return again


def _without_outdated(later: _Rows, earlier: _Rows, notices: Notices) -> _Rows:
    """An old export may come again after its answers were corrected."""
    is_outdated = _latest_of(later.pair, later.pair, later.time) < _latest_of(
        later.pair, earlier.pair, earlier.time
    )
    notices.count(
        "superseded",
        np.sum(~is_among(later.key[is_outdated], earlier.key)),
        "Left out {n} response{s} whose worker has answered again since.",
    )
    return later.take(~is_outdated)


def _merged(earlier: _Rows, later: _Rows, notices: Notices) -> _Rows:
    again = _again(earlier, later)
    replaced = earlier.take(again)
    notices.count(
        "superseded",
        np.sum(~is_among(replaced.key, later.key)),
        "Replaced {n} earlier response{s} whose worker has answered again.",
    )
    # A response that is sent again without its time keeps the one that it had.
    had = _latest_of(later.key, replaced.key, replaced.time)
    later = later._replace(time=np.where(np.isnat(later.time), had, later.time))
    return _Rows(*map(np.concatenate, zip(earlier.take(~again), later, strict=True))).sorted()


def _latest_of(wanted: np.ndarray, keys: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The latest time of each wanted one among sorted `keys`, or NaT."""
    found, known = np.full(len(wanted), "NaT", times.dtype), is_among(wanted, keys)
    found[known] = latest(times, keys)[np.searchsorted(np.unique(keys), wanted[known])]
    return found


def is_among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """`np.isin` for a sorted array, which it need not sort again."""
    if not len(ordered):
        return np.zeros(len(values), bool)
    return ordered.take(np.searchsorted(ordered, values), mode="clip") == values


def _union(old: pd.Index, new: pd.Index, notices: Notices) -> Coded:
    """The old values and then the new ones, as codes into all of them in sorted order."""
    known = positions(old, new)
    unknown = new[known < 0]
    if old.dtype.kind in "iu" and unknown.astype(str).str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        unknown = unknown.astype(np.int64)  # a file's ids are text, and a frame's were numbers
    parts = [Coded(np.arange(len(one), dtype=np.int32), one) for one in (old, unknown) if len(one)]
    union = unify_types(concatenate(parts), str(old.name), notices).sorted()
    if len(unknown) and old.name != "label":
        name_similar(union.values, str(old.name), notices, new=union.codes[len(old) :])
    known[known < 0] = len(old) + np.arange(len(unknown))
    return Coded(np.append(union.codes[: len(old)], union.codes[known]), union.values)


def times_of(responses: Responses) -> np.ndarray:
    if responses.time is None:
        return np.full(len(responses), "NaT", "datetime64[s]")
    return responses.time


def _texts(old: Responses, new: Responses, tasks: Coded) -> pd.Series | None:
    places = np.split(tasks.codes, [old.n_tasks])
    parts = [
        one.text.set_axis(at)
        for one, at in zip((old, new), places, strict=True)
        if one.text is not None
    ]
    if not parts:
        return None
    texts = pd.concat(parts).dropna()
    texts = texts[~texts.index.duplicated(keep="last")].reindex(range(len(tasks.values)))
    return texts.set_axis(tasks.values.rename("task"))
