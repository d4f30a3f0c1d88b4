"""A part of the tasks, for choices that do not need all of them."""

import numpy as np
import pandas as pd

from sdr_jax.data import Responses
from sdr_jax.engine.driver import Engine
from sdr_jax.engine.placement import Dataset


def sample_tasks(engine: Engine, data: Dataset, n_responses: float) -> Dataset:
    """About so many responses, as whole tasks. Workers and labels keep their numbers."""
    if data.n_responses < 1.25 * n_responses:
        return data
    responses, sizes = data.responses, data.responses.task_sizes
    tasks = responses.spread_sample(n_responses / data.n_responses)
    covariates = data.covariates.of(tasks, sizes)
    return engine.place(responses.of_tasks(tasks), data.gold[tasks], covariates, part_of=data)


def pooled(engine: Engine, responses: Responses, tasks: np.ndarray, *by_task: np.ndarray) -> tuple:
    """All processes' chosen tasks, in every process: the responses, then rows of `by_task`."""
    own = responses if len(tasks) == responses.n_tasks else responses.of_tasks(tasks)
    parts = responses.task_sizes[tasks], own.worker, own.label, *(one[tasks] for one in by_task)
    sizes, worker, label, *rows = (np.concatenate(engine.gather(one)) for one in parts)
    task, ids = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes), pd.RangeIndex(len(sizes))
    return Responses(task, worker, label, ids, responses.workers, responses.labels), *rows


def pooled_sample(engine: Engine, responses: Responses, share: float) -> Responses:
    """About this share of the fit's tasks, on the host, and the same in all of its processes."""
    return pooled(engine, responses, responses.spread_sample(share))[0]


def worker_lots(engine: Engine, data: Dataset) -> np.ndarray:
    """For each of the kernel's workers, and the same however the tasks are shared out."""
    own = data.responses.worker_lots(data.worker_votes[: data.responses.n_workers])
    return np.pad(engine.total(own) % 1, (0, data.n_workers - len(own)))
