"""Each way of installing, outside the checkout. Run with `make test-packages`, which builds the wheel first."""

import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from harness import SOURCE, require
from python.programs import ON_BOTH, TOOLCHAINS, write
from python.test_plugin import FIVE

OLD_GLIBC = TOOLCHAINS / "gcc-12/x86_64-conda-linux-gnu/sysroot/lib64"

pytestmark = pytest.mark.unsanitized


@pytest.fixture(autouse=True)
def wheel():
    """Without it all these are skipped, since some take minutes and a network."""
    return require(next(SOURCE.glob("build/dist/*.whl"), None), "wheel; `make wheel` builds it")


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


def test_wheel(wheel, assert_repairs, bare, tree, tmp_path):
    folder = install(tmp_path, wheel)
    assert_repairs(folder / "rollcage", folder / "python")
    assert bare(folder / "rollcage", "--version").stdout.split() == wheel.name.split("-")[:2]
    page = "share/man/man1/rollcage.1"
    assert (folder.parent / page).read_text() == (tree.stage / page).read_text()


def test_the_wheel_needs_only_glibc(wheel, bare, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        binaries = [
            archive.extract(name, tmp_path)
            for name in archive.namelist()
            if archive.read(name)[:4] == b"\x7fELF"
        ]
    dynamic = bare("readelf", "--dynamic", *binaries).stdout
    needed = set(re.findall(r"\(NEEDED\).*\[([^.]+)", dynamic))
    assert {"libc"} <= needed <= {"libc", "libm", "libdl", "librt", "libpthread", "ld-linux-x86-64"}
    assert "PATH)" not in dynamic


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
def test_the_wheels_plugin_needs_no_activation(where, wheel, bare, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path / "site", wheel], check=True
    )
    script = write(tmp_path, FIVE, "test_it.py")
    variables = {"PYTHONPATH": f"{tmp_path}/site:{SOURCE}/tests/python"}
    run = bare(sys.executable, "-m", "pytest", "--rollcage", script, env=variables)
    assert "1 failed, 4 passed" in run.stdout and run.rules == ["host-range-invalid"], run


def test_wheel_guards_a_program_on_glibc_2_28(wheel, assert_repairs, tmp_path):
    """Rollcage's own programs are started by that glibc too."""
    folder = install(tmp_path, wheel)
    loader = OLD_GLIBC / "ld-2.28.so"
    for program in folder / "rollcage", *folder.parent.glob("libexec/rollcage/rollcage-*"):
        for change in ["--set-interpreter", loader], ["--force-rpath", "--set-rpath", OLD_GLIBC]:
            subprocess.run([Path(sys.executable).with_name("patchelf"), *change, program], check=True)
    python = [loader, "--library-path", OLD_GLIBC, TOOLCHAINS / "gcc-12/bin/python"]
    assert_repairs(folder / "rollcage", *python)


def test_conda_forge_is_reached_without_conda(bare, tmp_path):
    shutil.copytree(SOURCE / "tools", tmp_path / "tools")
    script = (
        "set -e; . tools/fetch.sh; prefix=$PWD/made; create_with_rattler ninja=1; made/bin/ninja --version"
    )
    run = bare("sh", "-c", script, env={"PYTHON": sys.executable}, timeout=600)
    assert run.returncode == 0 and run.stdout.startswith("1."), run
