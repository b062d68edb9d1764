"""Each way of installing, outside the checkout. Run with `make test-packages`, which builds the wheel first."""

import shutil
import subprocess
import sys
import tarfile

import pytest
from harness import SOURCE
from python.programs import ON_BOTH, TOOLCHAINS, write
from python.test_plugin import FIVE

WHEEL = next(SOURCE.glob("build/dist/*.whl"), None)
OLD_GLIBC = TOOLCHAINS / "glibc-2.28/x86_64-conda-linux-gnu/sysroot/lib64"

pytestmark = [pytest.mark.unsanitized, pytest.mark.skipif(not WHEEL, reason="`make wheel` builds the wheel")]


def install(folder, *requirements):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    python = folder / "venv/bin/python"
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "-q", *requirements], check=True
    )
    return folder / "venv/bin"


@pytest.fixture
def assert_repairs(bare, compilers, tmp_path):
    def check(rollcage, *python):
        shutil.copy(SOURCE / "examples/link_kernel.py", tmp_path)
        command = [*python, "link_kernel.py", compilers["jitlink"]]
        variables = {"CUDA_CACHE_DISABLE": 1, "LD_LIBRARY_PATH": ""}
        assert bare(*command, env=variables).returncode < 0
        run = bare(rollcage, *command, env=variables)
        assert (run.returncode, run.rules) == (0, ["long-path"]), run
        assert bare(rollcage, "doctor").returncode == 0

    return check


def test_wheel(assert_repairs, tmp_path):
    folder = install(tmp_path, WHEEL)
    assert_repairs(folder / "rollcage", folder / "python")


def test_git_url(assert_repairs, tmp_path):
    """What is installed is the last commit."""
    folder = install(tmp_path, f"git+file://{SOURCE}")
    assert_repairs(folder / "rollcage", folder / "python")


def test_archive(assert_repairs, tree, tmp_path):
    subprocess.run(["cpack", "-B", tmp_path], cwd=tree.build, check=True, capture_output=True)
    with tarfile.open(next(tmp_path.glob("rollcage-*.tar.gz"))) as archive:
        archive.extractall(tmp_path / "unpacked")
    assert_repairs(next(tmp_path.glob("unpacked/*/bin/rollcage")), sys.executable)


@ON_BOTH
def test_the_wheels_plugin_needs_no_activation(where, bare, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path / "site", WHEEL], check=True
    )
    script = write(tmp_path, FIVE, "test_it.py")
    variables = {"PYTHONPATH": f"{tmp_path}/site:{SOURCE}/tests/python"}
    run = bare(sys.executable, "-m", "pytest", "--rollcage", script, env=variables)
    assert "1 failed, 4 passed" in run.stdout and run.rules == ["host-range-invalid"], run


def test_wheel_guards_a_program_on_glibc_2_28(assert_repairs, tmp_path):
    python = TOOLCHAINS / "python-3.9/bin/python"
    if not python.exists():
        pytest.skip("`make test-clients` installs a Python that runs there")
    loader = [OLD_GLIBC / "ld-2.28.so", "--library-path", OLD_GLIBC]
    assert_repairs(install(tmp_path, WHEEL) / "rollcage", *loader, python)
