"""What tools/toolchain.sh chooses and fetches, in a copy of the scripts with a stand-in for conda."""

import os
import shutil

import pytest
from harness import SOURCE, run_in

pytestmark = pytest.mark.unsanitized

BASICS = "basename cat chmod dirname getconf id ln mkdir rm sed seq sort uname"
CONDA = """#!/bin/sh
echo "$CONDA_PKGS_DIRS|$*" >>calls
mkdir -p "$5/bin" "$5/conda-meta" "$5/lib/gcc/target/12"
: >"$5/lib/gcc/target/12/specs"
[ -z "$OFFLINE" ] || { echo "could not resolve the host" >&2; exit 1; }
"""


class Machine:
    """A checkout, and a PATH that holds only the basics and what a test adds."""

    def __init__(self, folder):
        self.checkout = folder / "a checkout"
        self.prefix = self.checkout / "build/toolchains/gcc-12"
        self.programs = folder / "bin"
        shutil.copytree(SOURCE / "tools", self.checkout / "tools")
        self.programs.mkdir()
        for name in BASICS.split():
            (self.programs / name).symlink_to(shutil.which(name))

    def add(self, name, script):
        (self.programs / name).unlink(missing_ok=True)
        (self.programs / name).write_text(script)
        (self.programs / name).chmod(0o755)

    def choose(self, front="make", **variables):
        return run_in(self.checkout, {"PATH": str(self.programs)}, "tools/toolchain.sh", front, env=variables)

    @property
    def fetches(self):
        calls = self.checkout / "calls"
        return calls.read_text().splitlines() if calls.exists() else []


@pytest.fixture
def machine(tmp_path):
    made = Machine(tmp_path)
    made.add("conda", CONDA)
    return made


def compiler(target="x86_64-linux-gnu", otherwise="exit 0"):
    return f'#!/bin/sh\n[ "$1" != -dumpmachine ] || {{ echo {target}; exit; }}\n{otherwise}\n'


def test_a_complete_system_is_used_as_it_is(machine):
    machine.add("c++", compiler())
    run = machine.choose("pip")
    assert (run.returncode, run.stdout, run.stderr, machine.fetches) == (0, "", "", []), run


def test_fetches_once_from_conda_forge_alone_into_the_checkout(machine):
    first, second = machine.choose(), machine.choose()
    assert first.stdout == second.stdout == f"{machine.prefix}\n"
    assert "there is no C++ compiler" in first.stderr and second.stderr == ""
    (call,) = machine.fetches
    assert (
        call.startswith(f"{machine.checkout}/build/") and "--override-channels --channel conda-forge " in call
    )
    assert not list(machine.prefix.rglob("specs"))


def test_a_fetch_that_fails_says_why_and_is_made_again(machine):
    run = machine.choose(OFFLINE=1)
    assert (run.returncode, run.stdout) == (1, "")
    assert (
        "could not resolve the host" in run.stderr and "from conda-forge, for the reason above" in run.stderr
    )
    (machine.prefix / "half-written").touch()
    assert machine.choose().returncode == 0
    assert len(machine.fetches) == 2 and not (machine.prefix / "half-written").exists()


def test_an_old_gcc_is_passed_over(machine):
    real = f'PATH="{":".join(os.get_exec_path())}" exec g++ -U__GNUC__ -D__GNUC__=11 "$@"'
    machine.add("c++", compiler(otherwise=real))
    run = machine.choose("pip")
    assert (
        run.stdout == f"{machine.prefix}\n" and "tools: the compiler is not GCC 12 or later\n" in run.stderr
    ), run


@pytest.mark.parametrize(
    "name, script, lack",
    [
        ("c++", compiler("x86_64-conda-linux-gnu"), "its conda environment"),
        ("c++", compiler(otherwise="echo 'ld: cannot find -lstdc++' >&2; exit 1"), "cannot find -lstdc++"),
        ("cmake", "#!/bin/sh\necho cmake version 3.9.6", "no CMake 3.22"),
        ("ninja", "#!/bin/sh\nexit 127", "no Ninja"),
        ("python3", "#!/bin/sh\nexit 1", "no Python 3.9"),
    ],
    ids=["conda's compiler", "static libstdc++", "cmake", "ninja", "python"],
)
def test_what_the_system_lacks_is_named(name, script, lack, machine):
    machine.add("c++", compiler())
    machine.add("cmake", "#!/bin/sh\necho cmake version 3.22.1")
    machine.add("ninja", "#!/bin/sh")
    machine.add("python3", "#!/bin/sh")
    assert machine.choose(ROLLCAGE_TOOLCHAIN="system").returncode == 0
    machine.add(name, script)
    run = machine.choose(ROLLCAGE_TOOLCHAIN="system")
    assert run.returncode == 1 and lack in run.stderr and not machine.fetches, run


def test_what_cannot_work_is_refused(machine):
    assert "it may be system or conda" in machine.choose(ROLLCAGE_TOOLCHAIN="gcc").stderr
    (machine.programs / "conda").unlink()
    assert "takes conda, mamba, micromamba or Python 3.8" in machine.choose().stderr
    machine.add("getconf", "#!/bin/sh\necho glibc 2.17")
    run = machine.choose()
    assert run.returncode == 1 and "glibc 2.28 or later; this is x86_64 with glibc 2.17" in run.stderr


APT = """#!/bin/sh
case "$*" in *--download-only*python3-pip) ;; *) exit ;; esac
[ -z "$OFFLINE" ] || { echo "could not resolve the host" >&2; exit 100; }
: >archives/libc6_2.deb
: >archives/python3_3.deb
"""
DPKG = """#!/bin/sh
echo "$2" >>unpacked
mkdir -p "$3/usr/bin"
cat "${0%/*}/packaged-python" >"$3/usr/bin/python3"
chmod +x "$3/usr/bin/python3"
"""
PACKAGED_PYTHON = """#!/bin/sh
case $1 in
  -c) [ -z "$TOO_OLD" ] ;;
  -m) mkdir -p build/cache/rattler ;;
  -B) mkdir -p "$3/bin" && echo "$LD_LIBRARY_PATH|$2" >>calls ;;
esac
"""


@pytest.fixture
def debian(tmp_path):
    """It has neither conda nor Python."""
    made = Machine(tmp_path)
    for name, script in [("apt-get", APT), ("dpkg-deb", DPKG), ("packaged-python", PACKAGED_PYTHON)]:
        made.add(name, script)
    return made


def test_debians_python_is_unpacked_without_its_glibc_and_does_the_fetching(debian):
    failed, run = debian.choose(OFFLINE=1), debian.choose()
    assert failed.returncode == 1 and "could not fetch Python from the system's" in failed.stderr, failed
    assert (run.returncode, run.stdout) == (0, f"{debian.prefix}\n"), run
    assert (debian.checkout / "build/cache/apt/unpacked").read_text() == "archives/python3_3.deb\n"
    (call,) = debian.fetches
    assert call.startswith("build/cache/apt/root/usr/lib/") and call.endswith("|tools/conda_create.py")


def test_a_debian_whose_python_is_too_old_is_refused(debian):
    run = debian.choose(TOO_OLD=1)
    assert run.returncode == 1 and "Python 3.8 or later" in run.stderr and not debian.fetches, run
