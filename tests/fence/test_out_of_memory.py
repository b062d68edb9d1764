"""Who holds the memory when it runs out, and what reserves it unseen."""

import re
import sys
import textwrap
from pathlib import Path

import pytest
from harness import line_of, lines_named, on_both

SHORTAGES = Path(__file__).with_name("shortages.cpp")


def rows(finding, label):
    """Those under a label, which only the first has."""
    details = finding["details"]
    start = next(index for index, detail in enumerate(details) if detail["label"] == label)
    end = next((index for index in range(start + 1, len(details)) if details[index]["label"]), len(details))
    return details[start:end]


@on_both
@pytest.mark.parametrize("options", [[], ["--guard-memory"]], ids=["plain", "guarded"])
@pytest.mark.parametrize("name", ["exits", "aborts"])
def test_shortage_that_ends_the_program_lists_the_lines(rollcage, tree, name, options):
    run = rollcage(*options, tree.program("shortages"), name)

    (finding,) = [finding for finding in run.findings if finding["rule"] == "out-of-memory"]
    assert "cuMemAlloc found no room for 1 TiB on GPU 0" in finding["message"]
    assert line_of(SHORTAGES, "ASKS") in lines_named(finding["at"], SHORTAGES)
    leak, kept, _ = rows(finding, "in use")
    assert re.match(r"256 MiB in 4 blocks, .* to .* old", leak["text"]) and kept["text"].startswith(
        "8 MiB in 1 block,"
    )
    assert line_of(SHORTAGES, "LEAKS") in lines_named(leak, SHORTAGES)
    assert line_of(SHORTAGES, "KEEPS") in lines_named(kept, SHORTAGES)
    assert line_of(SHORTAGES, "FREES") not in lines_named(finding, SHORTAGES)


@on_both
@pytest.mark.parametrize(
    "name", ["puts_up_with_it", "retries_and_fails_otherwise", "works_on_and_fails_otherwise"]
)
def test_shortage_that_the_program_gets_over_is_silent(rollcage, tree, name):
    run = rollcage(tree.program("shortages"), name)
    assert (run.returncode in (0, 3), run.stderr, run.rules) == (True, "", []), run


def test_page_plots_memory_over_time_by_line(rollcage, tree, tmp_path):
    run = rollcage(tree.program("shortages"), "exits")
    leaked = run.findings[0]["typed"]["details"][0]["history"]
    assert (
        leaked == sorted(leaked) and (leaked[0], leaked[-1]) == (64 << 20, 256 << 20) and len(set(leaked)) > 2
    )

    rollcage("report", "--html", "page.html", run.incidents[0])
    page = (tmp_path / "page.html").read_text()
    titles = re.findall("<polygon [^>]*><title>(.*?)</title>", page)
    assert f"shortages.cpp:{line_of(SHORTAGES, 'LEAKS')}" in titles[0]
    assert f"shortages.cpp:{line_of(SHORTAGES, 'KEEPS')}" in titles[1]


@on_both
@pytest.mark.whole_gpu
def test_local_memory_is_warned_of_by_its_share(rollcage, tree):
    assert rollcage(tree.program("shortages"), "small_frame").stderr == ""
    run = rollcage(tree.program("shortages"), "large_frame")
    (finding,) = run.findings
    assert (finding["rule"], finding["severity"], finding["count"]) == ("local-memory-reserved", "warning", 1)
    assert "reserves 15.47 GiB" in finding["message"]
    assert line_of(SHORTAGES, "RESERVES") in lines_named(finding["at"], SHORTAGES)


def test_same_frame_is_no_matter_on_a_larger_device(rollcage, tree):
    assert (
        rollcage(tree.program("shortages"), "large_frame", env={"DOUBLE_MEMORY_MIB": 200 << 10}).stderr == ""
    )


@pytest.mark.gpu
@pytest.mark.whole_gpu
def test_local_memory_is_set_apart(rollcage, tree):
    run = rollcage("--suppress=local-memory-reserved", tree.program("shortages"), "large_frame_then_exits")
    assert rows(run.findings[0], "local")[0]["text"].startswith("15.47 GiB"), run


# Like Numba, it empties a cache of its own and tries again before it gives up.
FRAMEWORK = """
import ctypes

cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxSetCurrent(context)
cache = []

def attempt(size):
    address = ctypes.c_uint64()
    if cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)):
        raise RuntimeError("CUDA_ERROR_OUT_OF_MEMORY")
    return address

def free(address):
    cuda.cuMemFree_v2(address)

def allocate(size):
    try:
        return attempt(size)
    except RuntimeError:
        while cache:
            free(cache.pop())
        return attempt(size)
"""


@pytest.fixture
def python(rollcage, tmp_path):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    (packages / "framework.py").write_text(FRAMEWORK)

    def run(script):
        (tmp_path / "job.py").write_text("from framework import *\nGIB = 1 << 30\n" + textwrap.dedent(script))
        return rollcage(sys.executable, "job.py", env={"PYTHONPATH": packages})

    return run


def test_exception_that_the_program_catches_is_reported_and_carries_the_finding(python, tmp_path):
    run = python("""
        for _ in range(3):
            allocate(GIB)  # LEAKS
        try:
            allocate(20 * GIB)
        except RuntimeError as error:
            print(*error.__notes__)
    """)
    assert (run.returncode, run.rules) == (0, ["out-of-memory"]), run
    assert re.search(
        rf"3 GiB in 3 blocks, .* made at job.py:{line_of(tmp_path / 'job.py', 'LEAKS')} ", run.stdout
    ), run
    assert "given an exception" in run.findings[0]["outcome"]


def test_exception_that_ends_the_program_is_reported_once(python):
    run = python("allocate(20 * GIB)")
    assert (run.returncode, run.rules) == (1, ["out-of-memory"]), run


@pytest.mark.parametrize(
    "script",
    [
        "cache.append(allocate(10 * GIB)); allocate(10 * GIB)",
        """
        held = allocate(10 * GIB)
        try:
            allocate(10 * GIB)
        except RuntimeError:
            free(held)
            allocate(10 * GIB)
        """,
        """
        for size in 64, 32, 8:
            try:
                allocate(size * GIB)
            except RuntimeError:
                pass
        """,
        """
        cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(20 * GIB))
        try:
            raise RuntimeError("something else")
        except RuntimeError:
            pass
        """,
    ],
    ids=["by-the-framework", "by-the-program", "with-less", "another-exception"],
)
def test_retry_that_succeeds_is_silent(python, script):
    run = python(script)
    assert (run.returncode, run.stderr, run.rules) == (0, "", []), run
