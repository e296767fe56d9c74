"""A Jupyter kernel of this very environment, on a share of the cores, that can be killed."""

import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

THREAD_LIMITS = (
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class Kernel(AsyncKernelManager):
    """`scratch` is a private folder, for the kernel's sockets and its log."""

    def __init__(self, scratch: Path, threads: int, cwd: str | None) -> None:
        super().__init__()
        self.connection_file = str(scratch / "kernel.json")
        # Unlike ports, sockets in a private folder cannot collide. Their paths must be short.
        if os.name == "posix" and len(os.fsencode(scratch)) < 90:
            self.transport, self.ip = "ipc", str(scratch / "socket")
        self.log_path = scratch / "log"
        self.folder = cwd
        self.environment = _environment(threads)

    @property
    def kernel_spec(self) -> KernelSpec:
        """This interpreter, whatever the name "python3" means on this machine."""
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=argv, language="python")

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        with self.log_path.open("wb") as log:
            options |= {"env": self.environment, "cwd": self.folder, "stdout": log, "stderr": log}
            await super().start_kernel(**options)

    def client(self, **options: Any) -> Any:
        # The process itself is watched. A heartbeat would hold up each shutdown by up to a second.
        client = super().client(**options)
        client.start_channels = partial(client.start_channels, hb=False)  # type: ignore[method-assign]
        return client

    def kill(self) -> None:
        """End the kernel and the processes that it started. Any thread may call this."""
        if process := getattr(self.provisioner, "process", None):
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                for member in [parent, *parent.children(recursive=True)]:
                    with suppress(psutil.Error):
                        member.kill()


def _environment(threads: int) -> dict[str, str]:
    environment = dict(os.environ)
    environment.pop("MPLBACKEND", None)  # any other backend would leave the figures out
    environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    for name in THREAD_LIMITS:
        asked = environment.get(name, "")
        environment[name] = (
            asked if asked.isdecimal() and 0 < int(asked) < threads else f"{threads}"
        )
    return environment
