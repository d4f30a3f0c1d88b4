"""Runs a kernel to convergence, a chunk of steps at a time."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Generic, TypeVar

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sdr_jax.data import Responses
from sdr_jax.data.arrays.blocks import round_up
from sdr_jax.engine import checkpoints, devices, placement, runners, split_steps
from sdr_jax.engine.phases import phase
from sdr_jax.engine.placement import Covariates, Dataset
from sdr_jax.engine.progress import progress_bar
from sdr_jax.engine.sharding import DeviceMesh, as_32_bit
from sdr_jax.engine.steps import MAX_CHUNK, Batches, Rule, RunState
from sdr_jax.engine.tuning import Fixed, tuning_for
from sdr_jax.errors import FitError, InputError
from sdr_jax.models.kernel import G, Kernel, L, S, State, TaskResults, V
from sdr_jax.models.random import new_key
from sdr_jax.notices import option, setting

R = TypeVar("R")

# Between chunks the bar moves and Ctrl-C is heard. Results do not depend on where chunks end.
_CHUNK_SECONDS = 0.5
_USUAL_RUNS = 8  # under one vmap. Each other number of runs is another program to compile
_QUEUED_STEPS = 8  # that a device may be given past the step at which a run converges


@dataclass(frozen=True)
class Schedule:
    """When to stop: after `max_steps`, or once the loss per response gains less than `tol`.

    The gain is between the means of consecutive windows of steps: one step for a deterministic
    kernel, many for a sampler. With several `batches`, each step visits that share of the tasks.
    """

    max_steps: int
    tol: float = -np.inf
    window: int = 1
    min_steps: int = 0
    batches: int = 1
    title: str = "Fitting"


@dataclass(frozen=True)
class Solution(Generic[G, L]):
    state: State[G, L]  # as NumPy arrays
    losses: np.ndarray  # per response, at each step
    converged: bool


class Engine:
    """The devices, random numbers, progress bar and checkpoints of one fit, through its stages.

    Given `n_responses`, it takes no more devices than so many responses can keep busy.
    """

    process = 0
    few_sweeps = False  # if so, it compiles fewer buckets, and a CPU skips their padding

    def __init__(
        self,
        *,
        seed: int | None = 0,
        device: str | None = None,
        progress: bool | None = False,
        most_devices: int | None = None,
        n_responses: int | None = None,
    ) -> None:
        self.devices = devices.choose_devices(device, n_responses)[:most_devices]
        self.mesh = DeviceMesh(tuple(self.devices))
        self.tuning = tuning_for(self.devices[0])
        self.progress = progress
        self.checkpoints: checkpoints.Checkpoints | None = None
        unused = devices.unused_gpu_notice() if device in (None, "auto") else None
        self.notices = [one for one in (unused, devices.slow_gpu_notice(self.devices[0])) if one]
        self._seeds = np.random.SeedSequence(seed)

    @property
    def rng(self) -> np.random.Generator:
        """A new stream each time, so that what one stage draws does not shift the next."""
        return np.random.default_rng(self._seeds.spawn(1)[0])

    @property
    def where(self) -> str:
        return devices.describe_devices(self.mesh.devices)

    def admit(
        self, responses: Responses, true_labels: pd.Series | None, only_alone: str = ""
    ) -> tuple[Responses, pd.Series | None]:
        """The data as this engine fits it. `only_alone` names a model that cannot be shared."""
        return responses, true_labels

    def all_ids(self, own: pd.Index) -> pd.Index:
        """Sorted ids, with those that only other parts of the tasks have."""
        return own

    def require_own(self, tasks: pd.Index) -> None:
        """Refuse tasks that another part holds too."""

    def gather(self, values: ArrayLike) -> list[np.ndarray]:
        """What was computed on the tasks, from each part of them that is held apart."""
        return [np.asarray(values)]

    def total(self, values: ArrayLike) -> np.ndarray:
        """A count that was made on the tasks at hand, as a count over all the fit's tasks."""
        first, *others = self.gather(values)
        return sum(others, start=first)

    def place(
        self,
        responses: Responses,
        gold: np.ndarray | None = None,
        covariates: Covariates | None = None,
        *,
        numeric: bool = False,
        heft: float = 1,
        part_of: Dataset | None = None,
    ) -> Dataset:
        """`heft` is for a model that takes so many times the usual memory for each response.

        `part_of` holds these responses or more, and its compiled programs may serve them too.
        """
        gold = np.full(responses.n_tasks, -1, np.int32) if gold is None else gold
        n_labels, n_shards = 1 if numeric else responses.n_labels, len(self.devices)
        room = self.tuning.memory or devices.room_on(self.devices[0])
        with phase("Layout") as counts:
            layout = placement.lay_out(
                responses.task_sizes,
                n_labels,
                self.tuning,
                n_shards,
                self.gather,
                self.process,
                self.few_sweeps,
                None if part_of is None or part_of.pages else part_of.layout,
            )
            counts.update(responses=len(responses), cells=layout.cells)
            room = n_shards * float(np.min(self.gather(room))) / heft
            return placement.place(
                responses,
                gold,
                covariates or Covariates(),
                n_labels,
                layout,
                self.mesh,
                self.tuning,
                room,
                self.gather,
            )

    def with_gold(self, data: Dataset, gold: np.ndarray | None) -> Dataset:
        """The same responses, with these gold answers in place of their own."""
        if gold is None and not data.n_gold:
            return data
        return self.place(data.responses, gold, data.covariates, part_of=data)

    def run(
        self, kernel: Kernel[G, L, V, S], start: State[G, L], data: Dataset, schedule: Schedule
    ) -> Solution[G, L]:
        return self.run_many(kernel, [start], data, schedule)[0]

    def run_many(
        self,
        kernel: Kernel[G, L, V, S],
        starts: Sequence[State[G, L]],
        data: Dataset,
        schedule: Schedule,
    ) -> list[Solution[G, L]]:
        """Runs from several starts: under one vmap on an accelerator, and on a CPU's cores."""
        if not kernel.splittable and (data.pages or len(self.mesh.devices) > 1):
            raise InputError("This optimizer needs all the data on one device. Use the default.")
        if len(starts) > 1 and not self._runs_together(data):
            return [self.run(kernel, start, data, schedule) for start in starts]
        state, run = self._agree_on(*self._begun(starts, [self.rng for _ in starts], data))
        losses = np.zeros((0, *run.converged.shape))
        if self.checkpoints:
            (state, run), losses = self.checkpoints.next_stage((state, run), losses)

        with phase(schedule.title) as counts, self._settings():
            runner = self._runner(kernel, state, run, data, schedule)
            losses = self._loop(runner, losses, schedule)
            ends = runners.unstack((*runner.snapshot(), losses.T), len(starts))
            cells = len(losses) * len(starts) * data.layout.cells / schedule.batches
            counts.update(steps=len(losses), cells=cells)
        return [Solution(s, loss[: run.n_steps], bool(run.converged)) for s, run, loss in ends]

    def compile_ahead(
        self,
        kernel: Kernel[G, L, V, S],
        starts: Sequence[State[G, L]],
        data: Dataset,
        schedule: Schedule,
    ) -> None:
        """Begin to compile in the background what `run_many` will need for starts like these."""
        if self._compiles_ahead(data):
            starts = starts if self.tuning.vmaps else starts[:1]
            state, run = self._begun(starts, [np.random.default_rng(0) for _ in starts], data)
            self._runner(kernel, state, run, data, schedule).compile_ahead(self._settings)

    def compile_results_ahead(
        self, kernel: TaskResults[G, L, V, R], state: State[G, L], data: Dataset, batches: int = 1
    ) -> None:
        """The same for `task_results`."""
        if self._compiles_ahead(data):
            divided = self._batches(data, batches)
            runners.compile_results_ahead(kernel, state, data, divided, self._settings)

    def task_results(
        self,
        kernel: TaskResults[G, L, V, R],
        state: State[G, L],
        data: Dataset,
        select: Callable[[R], R] = lambda results: results,
        batches: int = 1,
    ) -> R:
        """The kernel's results, or those that `select` keeps, as [task, ...] NumPy arrays.

        With several `batches`, they are for a random share of the tasks, in no particular order.
        """
        with phase("Task results"), self._settings():
            return runners.task_results(kernel, state, data, select, self._batches(data, batches))

    @contextmanager
    def context(self) -> Iterator[None]:
        """Around a whole fit: keep it on the chosen device, and explain the runtime's failures."""
        try:
            with jax.default_device(self.devices[0]):
                yield
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            if isinstance(error, InputError) or "RESOURCE_EXHAUSTED" not in str(error):
                raise
            raise FitError(
                "The device ran out of memory. Free some, add devices, or use "
                f"{setting('device', 'cpu')}."
            ) from error

    def _begun(
        self, starts: Sequence[State[G, L]], rngs: list[np.random.Generator], data: Dataset
    ) -> tuple[State[G, L], RunState]:
        """Where a vmap has room to spare, copies of the first run bring it to a usual size."""
        keys = [RunState.start(new_key(rng)) for rng in rngs]
        runs = list(zip(starts, keys, strict=True))
        if self.tuning.vmaps and len(runs) > 1:
            has_room = _USUAL_RUNS * data.layout.cells <= 2 * self.tuning.block_cells
            runs += runs[:1] * (_USUAL_RUNS - len(runs)) * has_room
        return runners.stack(jax.tree.map(as_32_bit, runs))

    def _agree_on(self, state: State[G, L], run: RunState) -> tuple[State[G, L], RunState]:
        """The start that every device takes."""
        return state, run

    def _compiles_ahead(self, data: Dataset) -> bool:
        """Not with other hosts' devices: GPUs tune a program together, in one order."""
        return not data.pages and len(self.mesh.devices) == len(self.devices)

    def _runs_together(self, data: Dataset) -> bool:
        """Several CPU devices keep the cores busy with one run."""
        return not data.pages and (self.tuning.vmaps or len(self.mesh.devices) == 1)

    def _batches(self, data: Dataset, number: int) -> Batches:
        if not self.tuning.fixed_loops or number == 1:
            return Batches(self.tuning.loop_length(number))
        sizes = np.max(self.gather(data.layout.batch_sizes(number)), 0)
        return Batches(number, tuple(Fixed(round_up(max(size, 1), 5)) for size in sizes))

    def _runner(
        self,
        kernel: Kernel[G, L, V, S],
        state: State[G, L],
        run: RunState,
        data: Dataset,
        schedule: Schedule,
    ) -> runners.Resident | runners.SideBySide:
        tolerance = schedule.tol * data.n_responses
        batches = self._batches(data, schedule.batches)
        rule = Rule._make([tolerance, schedule.window, schedule.min_steps, batches])
        if data.pages:
            return split_steps.Streamed(kernel, data, rule, state, run)
        if self.tuning.vmaps:
            return runners.Resident(kernel, data, rule, state, run)
        each = runners.unstack((state, run), run.converged.size)
        apart = [self._on_cores(kernel, data, rule, *one, len(each)) for one in each]
        return runners.SideBySide(apart, self._settings) if len(apart) > 1 else apart[0]

    def _on_cores(
        self,
        kernel: Kernel[G, L, V, S],
        data: Dataset,
        rule: Rule,
        state: State[G, L],
        run: RunState,
        n_runs: int,
    ) -> runners.Resident:
        """One of `n_runs` runs on a CPU."""
        is_worth_it = kernel.compiles_slowly or data.layout.cells >= self.tuning.threaded_cells
        is_possible = kernel.splittable and state.local is None and len(self.mesh.devices) == 1
        if is_worth_it and is_possible and not self.tuning.fixed_loops:
            return split_steps.OnThreads(kernel, data, rule, state, run, self._settings, n_runs)
        return runners.Resident(kernel, data, rule, state, run)

    @contextmanager
    def _settings(self) -> Iterator[None]:
        """What every kernel runs under. A GPU's matrix products would default to 10 bits."""
        with jax.default_device(self.devices[0]), jax.default_matmul_precision("highest"):
            yield

    def _loop(
        self, runner: runners.Resident | runners.SideBySide, losses: np.ndarray, schedule: Schedule
    ) -> np.ndarray:
        def finished() -> bool:
            return len(losses) >= schedule.max_steps or bool(runner.status.converged.all())

        length, saved_at = 1, time.monotonic()
        held: AbstractContextManager[list[int]] = (
            checkpoints.deferred_stop() if self.checkpoints else nullcontext([])
        )
        with (
            held as signals,
            progress_bar(schedule.title, schedule.max_steps, self.progress) as show,
        ):
            while not finished():
                started = time.monotonic()
                new = runner.advance(min(length, self._most_steps(schedule, len(losses))))
                losses = np.concatenate([losses, new.astype(float) / runner.data.n_responses])
                _require_finite(losses)
                show(len(losses))
                # Clocks and signals differ between processes, but their decisions must not.
                now = time.monotonic()
                took, unsaved, stop = np.max(
                    self.gather([now - started, now - saved_at, len(signals)]), 0
                )
                length = int(np.clip(len(new) * _CHUNK_SECONDS / max(took, 1e-6), 1, MAX_CHUNK))
                due = stop or finished() or unsaved >= checkpoints.SECONDS_BETWEEN
                if self.checkpoints and due:
                    self.checkpoints.write(runner.snapshot(), losses)
                    saved_at = time.monotonic()
                if stop:
                    break
            else:
                return losses
        raise KeyboardInterrupt  # another process was stopped, or our own handler let us go on

    def _most_steps(self, schedule: Schedule, done: int) -> int:
        """Queued steps are all computed, so a run that may converge gets only a few at a time."""
        left = schedule.max_steps - done
        if not self.tuning.fixed_loops or schedule.tol == -np.inf:
            return left
        wanted = max(done + max(_QUEUED_STEPS, done // 4), schedule.min_steps)
        return min(left, -(-wanted // schedule.window) * schedule.window - done)


def _require_finite(losses: np.ndarray) -> None:
    if len(broken := np.argwhere(~np.isfinite(losses))):
        raise FitError(
            f"The fit broke down at step {broken[0, 0] + 1}: its loss is no longer a finite "
            f"number. Lower {option('learning_rate')} or narrow the priors if you changed them, "
            f"or try another {option('random_state')}."
        )
