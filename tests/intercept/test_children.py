"""Programs that cannot take the auditor run as they would without it."""

import os
import shutil
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.unsanitized

LARGE_STORAGE = 'static __thread char kept[1 << 16] __attribute__((tls_model("initial-exec"))); char* touch(void) { return kept; }'
SAYS_ARGUMENTS = """
    #include <stdio.h>
    char* touch(void);
    int main(int count, char** words) { printf("%d %s\\n", count, words[count - 1]); return *touch(); }
"""
# Each way starts its first argument.
WAYS = """
import os, subprocess, sys
subprocess.run(sys.argv[1:])
os.system(sys.argv[1])
os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
os.execvp(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture
def with_large_storage(build):
    library = build("libstorage.so", LARGE_STORAGE, "-shared", "-fPIC")
    return build("program", SAYS_ARGUMENTS, library)


@pytest.fixture
def installed(tree, tmp_path):
    return shutil.copytree(tree.stage, tmp_path / "installed") / "bin/rollcage"


def test_32_bit_program_and_script(build, bare, rollcage, tmp_path):
    if not Path("/lib/ld-linux.so.2").exists():
        pytest.skip("no 32-bit loader")
    leaves = 'void _start(void) { __asm__("int $0x80" : : "a"(1), "b"(7)); }'
    program = build("old", leaves, "-m32", "-nostdlib", "-pie", "-fPIC")
    if bare("sh", "-c", program).returncode != 7:
        pytest.skip("this kernel runs no 32-bit programs")
    (tmp_path / "script").write_text(f"#! {program} option\n")
    (tmp_path / "script").chmod(0o755)
    for child in program, tmp_path / "script":
        run = rollcage(sys.executable, "-c", WAYS, child)
        assert (run.returncode, run.stderr) == (7, ""), run
    run = rollcage("old", env={"PATH": f"/nowhere:{tmp_path}"})
    assert (run.returncode, run.stderr) == (7, "rollcage: running unguarded: old is a 32-bit program\n"), run


def test_install_is_removed_during_the_run(bare, installed):
    run = bare(
        installed, sys.executable, "-c", "import shutil; shutil.rmtree('installed')" + WAYS, "/bin/echo"
    )
    assert (run.returncode, run.stdout, run.stderr) == (0, "\n" * 4, ""), run


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_another_user_cannot_read_the_install(bare, installed):
    installed.parent.parent.chmod(0o700)
    run = bare(installed, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "sh", "-c", "id -u")
    assert (run.stdout, run.stderr) == ("65534\n", ""), run


def test_only_our_auditor_is_taken_out(build, bare, installed):
    other = build("other.so", "unsigned la_version(unsigned v) { return v; }", "-shared", "-fPIC")
    script = f"LD_AUDIT=$LD_AUDIT:{other}; rm -r installed; printenv LD_AUDIT"
    assert bare(installed, "sh", "-c", script, env={"LD_AUDIT": other}).stdout == f"{other}:{other}\n"


def test_failed_exec_keeps_its_error(bare, installed):
    code = "import os, shutil\nshutil.rmtree('installed')\nos.execv('/nowhere', ['x'])"
    assert "FileNotFoundError" in bare(installed, sys.executable, "-c", code).stderr


def test_valgrind_starts_the_program_and_reports_nothing(with_large_storage, rollcage):
    if not shutil.which("valgrind"):
        pytest.skip("no Valgrind")
    run = rollcage("valgrind", "-q", "--error-exitcode=9", with_large_storage, "word")
    assert (run.returncode, run.stdout, run.stderr) == (
        0,
        "2 word\n",
        "rollcage: running unguarded under Valgrind\n",
    )


def test_large_thread_storage_with_no_proc(with_large_storage, bare, rollcage, tmp_path):
    without_proc = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"]
    if bare(*without_proc, "true").returncode != 0:
        pytest.skip("no private mounts here")
    (tmp_path / "script").write_text(f"#!{with_large_storage}\n")
    (tmp_path / "script").chmod(0o755)
    assert rollcage(*without_proc, with_large_storage, "word").stdout == "2 word\n"
    assert rollcage(*without_proc, "./script", "word").stdout == "3 word\n"
