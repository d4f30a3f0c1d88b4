"""Process-wide settings that a command may make and the library may not."""

import contextlib
import os
from pathlib import Path

_CACHE = "sdr-jax/compiled"
_LARGE = 2_000_000  # responses
_MOST_CPU_DEVICES = 16


def cache_compiled_code() -> None:
    """Keep compiled kernels in the user's cache, so a second run on similar data compiles none."""
    import jax

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), _CACHE)
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):  # as in many containers: JAX would warn at every kernel
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
    # The default of one second would skip most kernels here.
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def use_all_cores(n_responses: int) -> None:
    """Make each core a CPU device. On one device, threads share only some kinds of sweep.

    Small fits are left alone: they gain nothing, and so give the result that the library does.
    """
    import jax

    if n_responses < _LARGE or "JAX_NUM_CPU_DEVICES" in os.environ:
        return
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with contextlib.suppress(RuntimeError):  # too late, if the caller has already used JAX
        jax.config.update("jax_num_cpu_devices", min(cores or 1, _MOST_CPU_DEVICES))
