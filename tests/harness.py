"""Finds what the build made, and runs programs with and without Rollcage."""

import functools
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parent.parent

# For a test that takes `driver`: runs it on the test double and on a real GPU.
on_both = pytest.mark.parametrize(
    "driver", ["double", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)


@functools.cache
def has_gpu():
    probe = "import ctypes; raise SystemExit(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    return subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode == 0


def require(found, what):
    """Skips the test if the system lacks something optional. CI has installed it, so there that is a failure."""
    if not found:
        (pytest.fail if os.environ.get("REQUIRE_TEST_TOOLS") else pytest.skip)(f"no {what}")
    return found


def require_program(*names):
    return require(next(filter(None, map(shutil.which, names)), None), names[0])


class Tree:
    """One preset's build folder and staged tree."""

    def __init__(self, config):
        self.sanitized = config.getoption("preset") == "sanitize"
        self.build = SOURCE / "build" / config.getoption("preset")
        self.stage = self.build / "stage" if self.sanitized else SOURCE / "build/stage"
        self.rollcage = self.stage / "bin/rollcage"
        self.double = self.build / "tests/double/libcuda.so.1"

    @functools.cached_property
    def toolchain(self):
        """The folder of the fetched tools that built it, or None for the system's."""
        cache = self.build / "CMakeCache.txt"
        found = cache.exists() and re.search(r"^ROLLCAGE_TOOLCHAIN_PREFIX:\w+=(.+)", cache.read_text(), re.M)
        return Path(found[1]) if found and Path(found[1]).exists() else None

    def program(self, name):
        return self.build / "tests" / name

    def environment(self, double):
        variables = {name: value for name, value in os.environ.items() if not name.startswith("ROLLCAGE_")}
        # It would split a print into several writes, between which a signal or another process's line can come.
        variables.pop("PYTHONUNBUFFERED", None)
        if double:
            variables["LD_LIBRARY_PATH"] = str(self.double.parent)
        if self.sanitized:
            # The guard is then built with ASan, whose runtime must be in every process from the start.
            variables["LD_PRELOAD"] = (
                _compiler_file("libclang_rt.asan-x86_64.so") + ":" + _compiler_file("libstdc++.so.6")
            )
            # With that runtime loaded into it, llvm-symbolizer never exits.
            variables["ASAN_OPTIONS"] = (
                "detect_leaks=0:handle_segv=0:handle_sigbus=0:allocator_may_return_null=1"
                ":allow_addr2line=1:external_symbolizer_path=/usr/bin/addr2line"
            )
        return variables


@functools.cache
def _compiler_file(name):
    return subprocess.check_output(["clang++", f"-print-file-name={name}"], text=True).strip()


@dataclass
class Run:
    returncode: int
    stdout: str
    stderr: str
    folder: Path

    def __repr__(self):
        return f"status {self.returncode}\n--- stdout\n{self.stdout}--- stderr\n{self.stderr}"

    @property
    def incidents(self):
        """Their folders, oldest first."""
        folders = [path.parent for path in self.folder.glob("rollcage-reports/*/finding.json")]
        return sorted(folders, key=lambda folder: read_json(folder / "finding.json")["time"])

    @property
    def findings(self):
        return [read_json(folder / "finding.json") for folder in self.incidents]

    @property
    def rules(self):
        return [finding["rule"] for finding in self.findings]


def read_json(path):
    return json.loads(path.read_text())


def run_in(folder, environment, *command, env=None, timeout=120, **options):
    """`env` is added to `environment`; other options are subprocess.run's."""
    done = subprocess.run(
        [str(word) for word in command],
        env={**environment, **{name: str(value) for name, value in (env or {}).items()}},
        timeout=timeout,
        **{"cwd": folder, "capture_output": True, "text": True, "errors": "replace", **options},
    )
    return Run(done.returncode, done.stdout, done.stderr, folder)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@functools.cache
def without_randomisation():
    """A prefix for a command: GCC 12's ThreadSanitizer cannot start under the wider randomisation of newer kernels."""
    return ["setarch", "-R"] if subprocess.run(["setarch", "-R", "true"]).returncode == 0 else []


def line_of(path, text):
    """The number of the one line of the file that holds the text."""
    (number,) = [number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line]
    return number


def lines_named(part, source):
    """The numbers of the file's lines that any frame within a part of a finding is at."""
    if isinstance(part, dict) and Path(part.get("file", "")).name == source.name:
        return {part["line"]}
    inner = part.values() if isinstance(part, dict) else part if isinstance(part, list) else []
    return set().union(*(lines_named(value, source) for value in inner))


def lines_marked(source, start, mark):
    """The numbers of the lines that end with the mark, in the function whose first line begins with `start`."""
    lines = source.read_text().splitlines()
    first = next(index for index, line in enumerate(lines) if line.startswith(start))
    body = itertools.takewhile(lambda line: not line[:1].strip(), lines[first + 1 :])
    return {number for number, line in enumerate(body, first + 2) if line.endswith(mark)}
