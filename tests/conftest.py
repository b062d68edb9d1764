import fcntl
import functools
import os
import subprocess
import textwrap

import pytest
from compile.running import compilers, compiling  # noqa: F401 (fixtures)
from harness import Tree, has_gpu, run_in


def pytest_addoption(parser):
    parser.addoption("--preset", default="release", choices=["release", "sanitize"], help="the build to test")


def pytest_configure(config):
    """Tests compile programs of their own, with the compiler that made the build."""
    if toolchain := Tree(config).toolchain:
        os.environ["PATH"] = f"{toolchain}/bin:{os.environ['PATH']}"
        for name in "CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "NVCC_PREPEND_FLAGS":
            os.environ.pop(name, None)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("no GPU")
    if item.get_closest_marker("unsanitized") and item.config.getoption("preset") == "sanitize":
        pytest.skip("not with ASan in every process")


@pytest.fixture(scope="session")
def tree(pytestconfig):
    return Tree(pytestconfig)


@pytest.fixture
def driver(request):
    """Which libcuda the programs get: the real one in a test marked `gpu`, else the test double."""
    return "gpu" if request.node.get_closest_marker("gpu") else "double"


@pytest.fixture(autouse=True)
def turn_on_the_gpu(request, driver, tmp_path_factory):
    if driver != "gpu":
        yield
        return
    with open(tmp_path_factory.getbasetemp().parent / "gpu.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if request.node.get_closest_marker("whole_gpu") else fcntl.LOCK_SH)
        yield


@pytest.fixture
def environment(tree, driver, tmp_path):
    return {**tree.environment(double=driver == "double"), "ROLLCAGE_CACHE_DIR": str(tmp_path / "cache")}


@pytest.fixture
def bare(environment, tmp_path):
    """Runs a command in the test's own folder, and returns a harness.Run."""
    return functools.partial(run_in, tmp_path, environment)


@pytest.fixture
def rollcage(bare, tree):
    """The same with `rollcage` in front."""
    return functools.partial(bare, tree.rollcage)


@pytest.fixture
def build(tmp_path):
    def compile_c(name, source, *options):
        command = ["gcc", "-x", "c", "-", "-x", "none", "-o", tmp_path / name, *options]
        subprocess.run(command, input=textwrap.dedent(source), text=True, check=True)
        return tmp_path / name

    return compile_c
