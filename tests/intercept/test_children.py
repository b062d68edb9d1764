"""Programs that cannot take the auditor run as they would without it."""

import ctypes
import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import require, require_program

pytestmark = pytest.mark.unsanitized

LARGE_STORAGE = 'static __thread char kept[1 << 16] __attribute__((tls_model("initial-exec"))); char* touch(void) { return kept; }'
SAYS_ARGUMENTS = """
    #include <stdio.h>
    char* touch(void);
    int main(int count, char** words) { printf("%d %s\\n", count, words[count - 1]); return *touch(); }
"""
# Each way starts its first argument.
WAYS = """
import ctypes, os, subprocess, sys
subprocess.run(sys.argv[1:])
os.system(sys.argv[1])
os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
def strings(*texts):
    return (ctypes.c_char_p * (len(texts) + 1))(*map(os.fsencode, texts))
folder, name = os.path.split(sys.argv[1])
for path in sys.argv[1], folder:
    os.set_inheritable(opened := os.open(path, os.O_PATH), True)
    if os.fork() == 0:
        if path != folder:
            os.execve(opened, sys.argv[1:], os.environ)
        if not hasattr(ctypes.CDLL(None), "execveat"):  # before glibc 2.34
            os.execv(sys.argv[1], sys.argv[1:])
        variables = strings(*map("=".join, os.environ.items()))
        sys.exit(f"failed: {ctypes.CDLL(None).execveat(opened, name.encode(), strings(name), variables, 0)}")
    os.wait()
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
    require(Path("/lib/ld-linux.so.2").exists(), "32-bit loader")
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
    assert (run.returncode, run.stdout, run.stderr) == (0, "\n" * 6, ""), run


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_another_user_cannot_read_the_install(bare, installed):
    installed.parent.parent.chmod(0o700)
    run = bare(installed, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "sh", "-c", "id -u")
    assert (run.stdout, run.stderr) == ("65534\n", ""), run


def test_only_our_auditor_is_taken_out(build, bare, installed):
    other = build("other.so", "unsigned la_version(unsigned v) { return v; }", "-shared", "-fPIC")
    script = f"LD_AUDIT=$LD_AUDIT:{other}; rm -r installed; printenv LD_AUDIT"
    assert bare(installed, "sh", "-c", script, env={"LD_AUDIT": other}).stdout == f"{other}:{other}\n"


def test_every_way_to_start_a_program_keeps_it_guarded(build, rollcage):
    says = '#include <stdio.h>\n#include <stdlib.h>\nint main(void) { puts(getenv("LD_AUDIT")); }'
    run = rollcage(sys.executable, "-c", WAYS, build("says", says))
    assert (run.stdout.count("librollcage-audit.so\n"), run.stderr) == (6, ""), run


@pytest.mark.parametrize(("program", "error"), [("'/nowhere'", "FileNotFoundError"), ("99", "Bad file")])
def test_failed_exec_keeps_its_error(program, error, bare, installed):
    code = f"import os, shutil\nshutil.rmtree('installed')\nos.execve({program}, ['x'], os.environ)"
    assert error in bare(installed, sys.executable, "-c", code).stderr


def test_large_environment_neither_harms_nor_grows_the_parent(bare, installed):
    code = """
import os, shutil
shutil.rmtree("installed")
large = {**os.environ, **{f"V{number}": "1" for number in range(20000)}}
def spawn(times):
    assert not any(os.waitpid(os.posix_spawn("/bin/true", ["true"], large), 0)[1] for _ in range(times))
    return int(open("/proc/self/statm").read().split()[0])
assert abs(spawn(5) - spawn(50)) < 1000"""
    run = bare(installed, sys.executable, "-c", code)
    assert (run.returncode, run.stderr) == (0, ""), run


@pytest.mark.parametrize("front", [[], ["env"]])
def test_fifo_that_is_executed_is_not_opened(front, rollcage, tmp_path):
    os.mkfifo(tmp_path / "fifo", 0o755)
    libc, opened = ctypes.CDLL(None), 0x20
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb") as events:
        libc.inotify_add_watch(events.fileno(), bytes(tmp_path / "fifo"), opened)
        assert (rollcage(*front, "./fifo").returncode, events.read()) == (126, None)


@pytest.mark.parametrize("way", ["guarded", "unset", "removed", "unreadable", "valgrind", "aligned"])
def test_gpu_dumps_are_armed_only_with_the_guard(way, build, bare, installed):
    """Else the dump would hide a kernel's fault."""
    if way == "valgrind":
        require_program("valgrind")
    if way == "unreadable":
        next(installed.parent.parent.rglob("librollcage-audit.so")).unlink()
    aligned = LARGE_STORAGE.replace("[1 << 16]", "[8] __attribute__((aligned(256)))")
    front = {
        "unset": ["env", "-u", "LD_AUDIT"],
        "removed": ["sh", "-c", 'rm -r installed; exec "$0"'],
        "valgrind": ["valgrind", "-q", "--tool=none"],
        "aligned": ["env", f"LD_PRELOAD={build('aligned.so', aligned, '-shared', '-fPIC')}"],
    }.get(way, [])
    shown = bare(installed, "--kernel-timeout=9", *front, "printenv", env={"CUDA_OTHER": "COREDUMP"}).stdout
    assert "CUDA_OTHER=COREDUMP" in shown
    assert any("DUMP" in line.partition("=")[0] for line in shown.splitlines()) == (way == "guarded")


def test_users_own_gpu_dumps_stay_armed(rollcage):
    run = rollcage(
        "env", "-u", "LD_AUDIT", "printenv", "CUDA_COREDUMP_FILE", env={"CUDA_COREDUMP_FILE": "mine"}
    )
    assert run.stdout == "mine\n"


def test_valgrind_starts_the_program_and_reports_nothing(with_large_storage, rollcage):
    require_program("valgrind")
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
