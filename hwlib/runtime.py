"""How the solvers run: compiled, on several threads, and with a progress bar for a person."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable
from threadpoolctl import ThreadpoolController

CACHE_LINE = 64  # bytes
# Sums may be reordered, so that they vectorize. NaN and infinity keep their meaning.
_FASTMATH = {"reassoc", "contract", "nsz"}
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": _FASTMATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# Counting references to arrays costs more than a short column's arithmetic, and slows compiling.
# numba has no public switch for it, which is why pyproject.toml bounds numba's version.
_UNCOUNTED: dict[str, Any] = {"_nrt": False}
_blas_lock, _blas_users = threading.Lock(), 0
_blas_limit: Any = None
# Within `each_block`, the signal that its threads should stop.
_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile with numba, releasing the GIL, and keep the machine code for the next process."""
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        return numba.njit(**_OPTIONS, **options)(function)


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so needs no reference counts."""
    return kernel(function, **_UNCOUNTED)


def inner_kernel(function: Callable[..., Any]) -> Any:
    """A lean helper, which is compiled as a part of the kernels that call it."""
    return register_jitable(**_OPTIONS, **_UNCOUNTED)(function)


def inlined_kernel(function: Callable[..., Any]) -> Any:
    """A helper so short that a call would cost as much as its work."""
    return register_jitable(forceinline=True, **_OPTIONS, **_UNCOUNTED)(function)


class _CompileNotice(event.Listener):
    """Tells a person, once, why a first fit is slow. numba is silent when it finds its cache."""

    told = False

    def on_start(self, compiling: Any) -> None:
        ours = str(compiling.data["dispatcher"].__module__).startswith("hwlib.")
        if ours and not self.told and is_watched():
            print("Compiling hwlib for this machine: a few seconds, once only.", file=sys.stderr)
            self.told = True

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def aligned_zeros(rows: int, width: int, dtype: type) -> np.ndarray:
    """A matrix that starts on a cache line, so that a vector instruction never straddles two."""
    size = rows * width * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(rows, width)


def thread_count() -> int:
    """The cores that a piece of work may use: one, if it is already sharing them."""
    if _stop.get() is not None:
        return 1
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def each_block(work: Callable[[Any], Any], blocks: Sequence[Any]) -> list[Any]:
    """List `work(block)` for each block, sharing the blocks between the caller and helper threads.

    These are Python's threads, which survive a fork and may be started from other threads;
    numba's may not. An error or a Ctrl-C stops them all before it is raised.
    """
    count = min(thread_count(), len(blocks))
    if count < 2:
        return [work(block) for block in blocks]
    results: list[Any] = [None] * len(blocks)
    waiting, stop = enumerate(blocks), threading.Event()

    def take_blocks() -> None:
        before = _stop.set(stop)
        try:
            for position, block in waiting:
                stop_if_cancelled()
                results[position] = work(block)
        except CancelledError:
            pass  # the thread that stopped this one has the error to raise
        except BaseException:
            stop.set()
            raise
        finally:
            _stop.reset(before)

    helpers = []
    with one_blas_thread():
        try:
            for _ in range(count - 1):
                helpers.append(_pool(os.getpid()).submit(take_blocks))
            take_blocks()
            for helper in helpers:
                if not helper.cancel():  # one that never started has nothing to wait for
                    helper.result()
        finally:
            stop.set()
            wait([helper for helper in helpers if not helper.cancel()])
    return results


def stop_if_cancelled() -> None:
    """For long loops: only the main thread hears Ctrl-C, so a helper asks if it is still wanted."""
    if (stop := _stop.get()) is not None and stop.is_set():
        raise CancelledError


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(thread_count() - 1, "hwlib")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread until the last user, in any thread, has left.

    Between calls BLAS's own threads wait by spinning, which takes the cores from ours.
    """
    global _blas_users, _blas_limit
    with _blas_lock:
        if _blas_users == 0:
            _blas_limit = _blas().limit(limits=1)
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.restore_original_limits()


@cache
def _blas() -> ThreadpoolController:
    """Finding the libraries takes longer than a small fit, so it is done once."""
    return ThreadpoolController().select(user_api="blas")


def progress(items: Iterable[Any] | None, label: str, **options: Any) -> Any:
    """A tqdm bar that appears after two seconds, if a person is watching."""
    from tqdm import tqdm

    return tqdm(items, desc=label, delay=2, leave=False, disable=not is_watched(), **options)


def is_watched() -> bool:
    """Whether this is a terminal or a live notebook, unless HWLIB_PROGRESS=0 says to keep quiet.

    A notebook is live when the request to run its cell says that the client can answer `input()`.
    papermill and nbval cannot, so stored outputs hold no bars.
    """
    if os.environ.get("HWLIB_PROGRESS") == "0":
        return False
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is not None and hasattr(shell, "kernel"):
        return bool(shell.get_parent().get("content", {}).get("allow_stdin"))
    return sys.stderr is not None and sys.stderr.isatty()
