"""`jax.jit`, with the compiler options that the kernels need, and compiling in the background."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from enum import Enum, auto
from functools import cache, partial, update_wrapper
from typing import Generic, ParamSpec, TypeVar

import jax
import numpy as np

from sdr_jax.models.indexing import stored

P = ParamSpec("P")
T = TypeVar("T")
Options = dict[str, str | bool | int]
Context = Callable[[], AbstractContextManager]  # JAX's settings, for another thread to take on

_ALWAYS: Options = {
    # On a CPU, XLA hands sums over short axes to a library that takes up to 20 times as long as
    # its own loops do on blocks of this size.
    "xla_cpu_experimental_ynn_fusion_type": "",
    # It drops optimization barriers before it fuses loops, unless this pass is off.
    "xla_disable_hlo_passes": "cse_barrier_expander",
}
# Where XLA still has it. From JAX 0.11 it is gone, and no other option shortens compiling as much.
_OLDER_GENERATOR: Options = {"xla_cpu_use_fusion_emitters": False}
_LARGE = 2**18  # cells in an argument, from which a program whose work is unknown gets full effort
_LITTLE_WORK = 5e6  # as `Kernel.work` counts it. So little runs in less time than optimising takes
# Tracing holds the GIL, so programs take turns at it. XLA then compiles them side by side.
_TRACING = threading.Lock()


class Effort(Enum):
    """How hard a CPU's compiler tries. On small data, compiling takes longer than the fit."""

    LEAST = auto()  # a sixth of the wait, for code that is ten times slower
    SOME = auto()  # half the wait, for code that is up to a quarter slower
    FULL = auto()

    @classmethod
    def for_work(cls, work: float | None) -> "Effort | None":
        return None if work is None else cls.LEAST if work <= _LITTLE_WORK else cls.SOME


_OPTIONS: dict[Effort, Options] = {
    Effort.LEAST: _ALWAYS | _OLDER_GENERATOR | {"xla_backend_optimization_level": 0},
    Effort.SOME: _ALWAYS | _OLDER_GENERATOR | {"xla_backend_optimization_level": 1},
    Effort.FULL: _ALWAYS,
}


class Program(Generic[P, T]):
    """A compiled function. Options are settled at the first call, so importing starts nothing."""

    def __init__(
        self, function: Callable[P, T], static: tuple[int, ...], donated: tuple[int, ...]
    ) -> None:
        update_wrapper(self, function)
        self._static = static
        self._jit = partial(jax.jit, function, static_argnums=static, donate_argnums=donated)
        self._compiled: dict[Effort, Callable[P, T]] = {}
        # Not the threads: if Ctrl-C interrupts a join, Python may exit under a running compiler.
        self._started: dict[tuple, threading.Event] = {}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.call(None, *args, **kwargs)

    def call(self, effort: Effort | None, /, *args: P.args, **kwargs: P.kwargs) -> T:
        """With no `effort`, the size of the arguments decides."""
        return self.ready(effort, *args)(*args, **kwargs)

    def ready(self, effort: Effort | None, *args: object) -> Callable[P, T]:
        """The function for arguments of these shapes, once the background has done with it."""
        effort = _settled(effort, args)
        if self._started and (started := self._started.get(self._key(effort, args))):
            started.wait()
        return self._at(effort)

    def compile_ahead(self, effort: Effort | None, context: Context, *args: object) -> None:
        """Start to compile for arguments of these shapes, as they will be called in `context`."""
        effort = _settled(effort, args)
        jitted, key = self._at(effort), self._key(effort, args)

        def build(done: threading.Event) -> None:
            # JAX keeps its settings by thread. If this fails, the call fails too, and says why.
            with suppress(Exception), context():
                with _TRACING:
                    lowered = jitted.lower(*args)  # type: ignore[attr-defined]
                lowered.compile()
            done.set()

        if key not in self._started:
            done = threading.Event()
            threading.Thread(target=build, args=(done,), name="sdr_jax-compile").start()
            self._started[key] = done

    def _at(self, effort: Effort) -> Callable[P, T]:
        if effort not in self._compiled:
            self._compiled[effort] = self._jit(compiler_options=_known(_OPTIONS[effort]))
        return self._compiled[effort]

    def _key(self, effort: Effort, args: tuple) -> tuple:
        leaves, tree = jax.tree.flatten(
            [one for at, one in enumerate(args) if at not in self._static]
        )
        return effort, tree, *map(np.shape, leaves), *(args[at] for at in self._static)


def jit(
    static_argnums: tuple[int, ...] = (), donate_argnums: tuple[int, ...] = ()
) -> Callable[[Callable[P, T]], Program[P, T]]:
    return lambda function: Program(function, static_argnums, donate_argnums)


def _settled(effort: Effort | None, args: tuple) -> Effort:
    device = jax.config.values["jax_default_device"] or jax.default_backend()
    if getattr(device, "platform", device) != "cpu":
        return Effort.FULL
    if jax.config.values["jax_disable_most_optimizations"]:
        return Effort.LEAST
    is_large = any(getattr(leaf, "size", 0) >= _LARGE for leaf in jax.tree.leaves(args))
    return effort or (Effort.FULL if is_large else Effort.SOME)


def _known(options: Options) -> Options:
    """XLA's options come and go between versions, and it refuses those that it does not know."""
    if _accepts(*options.items()):
        return options
    return dict(filter(_accepts, options.items()))


@cache
def _accepts(*options: tuple[str, str | bool | int]) -> bool:
    try:
        jax.jit(stored, compiler_options=dict(options)).lower(0.0).compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True
