"""The program of a notebook's kernel: IPython's, with a note of the files that the notebook uses.

    python kernel.py ARGUMENT...         be one kernel
    python kernel.py --fork MODULE...    import these once, then fork a kernel for each request

Most of a short notebook's time goes on imports, which a forked kernel finds already done.
"""

import gc
import hashlib
import io
import json
import os
import signal
import site
import sys
import sysconfig
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec, source_from_cache
from pathlib import Path
from typing import Any

BESIDE = "HWLIB_BESIDE"  # environment variables: the notebook's folder, to import from,
JOURNAL = "HWLIB_JOURNAL"  # and the file in which to note what is read and written
LARGEST_HASHED = 2**24  # bytes


def stamp(path: str) -> str:
    """A text that changes when the file does. For a folder it is the names, each after a slash."""
    with suppress(OSError):
        if os.path.isdir(path):
            return "/" + "/".join(sorted(os.listdir(path)))
        if os.path.isfile(path):
            about = os.stat(path)
            if about.st_size > LARGEST_HASHED:
                return f"{about.st_size} {about.st_mtime_ns} {about.st_ctime_ns}"
            return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:32]
    return ""


def relative(path: str | Path, start: str | Path = os.curdir) -> str:
    """The path as seen from `start`, so that it holds when both are moved together."""
    try:
        return os.path.relpath(path, start)
    except ValueError:  # on another drive
        return os.path.abspath(path)


class Journal:
    """An audit hook that notes each path that is read, with its stamp, and each that is written.

    Left out are installed code, what the run has made from nothing, and the settings and caches
    that libraries keep in hidden folders elsewhere.
    """

    def __init__(self, path: str) -> None:
        self.path, self.start = path, os.getcwd()
        self.read: set[str] = set()
        self.written = {path}
        self.made: set[str] = set()
        installed = [*site.getsitepackages(), site.getusersitepackages(), "/dev", "/proc", "/sys"]
        installed += [sysconfig.get_path("stdlib"), os.path.dirname(__file__)]
        if library := find_spec("hwlib"):
            installed += library.submodule_search_locations or []
        self.installed = tuple(os.path.join(folder, "") for folder in installed)

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "os.listdir", "os.mkdir", "os.rename", "os.scandir"):
            return
        # An error here would pass for the notebook's. A TypeError means a file known by number.
        with suppress(OSError, TypeError, ValueError):
            name = arguments[1] if event == "os.rename" else arguments[0]
            path = os.path.abspath(os.fsdecode(os.curdir if name is None else name))
            if event in ("os.listdir", "os.scandir"):
                # Each import lists the current folder, whose other files are not the run's concern.
                if "importlib" not in sys._getframe(1).f_code.co_filename:
                    self._note_read(path)
            elif os.path.isdir(path):
                return
            elif event != "open" or arguments[2] & (os.O_TRUNC | os.O_EXCL):
                self.made.add(path)
                self._note(path, self.written)
            elif arguments[2] & os.O_WRONLY:
                self._note(path, self.written)
            else:
                self._note_read(source_from_cache(path) if path.endswith(".pyc") else path)

    def _note_read(self, path: str) -> None:
        if self.made.isdisjoint([path, *map(str, Path(path).parents)]):
            self._note(path, self.read)

    def _note(self, path: str, noted: set[str]) -> None:
        if path in noted or os.path.join(path, "").startswith(self.installed):
            return
        noted.add(path)
        name = Path(relative(path, self.start))
        hidden = any(part.startswith(".") and part != ".." for part in name.parent.parts)
        if (hidden and name.parts[0] == "..") or "__pycache__" in name.parts:
            return
        if name.suffix not in (".nbi", ".nbc"):  # numba's cache
            entry = [str(name), stamp(path) if noted is self.read else None]
            with open(self.path, "a", encoding="ascii") as journal:
                journal.write(json.dumps(entry) + "\n")


def be_kernel(arguments: list[str]) -> None:
    from ipykernel.kernelapp import IPKernelApp

    app = IPKernelApp.instance()
    app.initialize(arguments)
    if beside := os.environ.pop(BESIDE, ""):
        sys.path.append(beside)
    if journal := os.environ.pop(JOURNAL, ""):
        sys.addaudithook(Journal(journal))
    app.start()


def fork_kernels(modules: list[str]) -> None:
    """Answer each line of standard input with the process number of a new kernel."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for module in modules:
        with suppress(Exception):  # the notebook will meet the same error, and show it
            import_module(module)
    with suppress(Exception):
        _warm_up()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # a kernel that has ended needs no waiting for
    for line in sys.stdin:
        if pid := os.fork():
            print(pid, file=answers, flush=True)
        else:
            answers.close()
            request = json.loads(line)
            _start_afresh(request["cwd"], request["env"], request["log"])
            return be_kernel([*request["arguments"], f"--IPKernelApp.parent_handle={os.getppid()}"])


def _warm_up() -> None:
    """Do what these libraries put off until their first use."""
    if "numba" in sys.modules:
        sys.modules["numba"].njit(lambda: 0)()
    if "matplotlib.figure" in sys.modules:
        figure = sys.modules["matplotlib.figure"].Figure()
        figure.subplots().set_title("$x$")
        figure.savefig(io.BytesIO(), format="png")


def _start_afresh(cwd: str, env: dict[str, str], log: str) -> None:
    """Make a forked process as a new one would be."""
    os.setsid()
    os.chdir(cwd)
    os.environ.update(env)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with open(os.devnull) as nothing, open(log, "a") as output:
        for stream, file in enumerate([nothing, output, output]):
            os.dup2(file.fileno(), stream)
    for name in ("numpy.random", "sympy.core.random"):  # else each run would draw the same numbers
        if name in sys.modules:
            sys.modules[name].seed()


if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]  # this file's folder
    if sys.argv[1] == "--fork":
        fork_kernels(sys.argv[2:])
    else:
        be_kernel(sys.argv[1:])
