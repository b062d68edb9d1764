"""`rollcage reduce FILE -o FILE -- COMMAND {}`."""

import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from compile.running import cuda_root
from compile.test_old_toolchains import CUDA_12_2, CUDA_12_4
from harness import SOURCE, eventually
from reducer_inputs import write_haystack

WORDS = "".join(f"word{number}_\n" for number in range(64))


@pytest.fixture
def reducing(rollcage, tmp_path):
    """Reduces WORDS under a shell script, and returns the run and the result."""

    def run(script, *options):
        (tmp_path / "in put;.txt").write_text(WORDS)
        done = rollcage("reduce", "in put;.txt", "-o", "out.txt", *options, "--", "sh", "-c", script)
        assert done.returncode == 0, done
        assert (tmp_path / "in put;.txt").read_text() == WORDS
        return done, (tmp_path / "out.txt").read_text()

    return run


@pytest.mark.unsanitized  # ASan would stop ptxas before it crashes
def test_haystack_comes_to_a_few_lines_and_its_threshold_is_named(rollcage, bare, tmp_path):
    write_haystack(cuda_root() / "bin/nvcc", tmp_path / "hay.ptx", 12)
    ptxas = [cuda_root() / "bin/ptxas", "-arch", "sm_89", "-o", "/dev/null"]
    run = rollcage("reduce", "hay.ptx", "-o", "small.ptx", "--", *ptxas, "{}")
    # The overrun is a segfault from 16,000 characters. With some paths to the tests, the heap lies so that a longer
    # one aborts first, and that is then the failure to keep.
    aborts = "keeping     crashes (SIGABRT" in run.stdout
    threshold = r"1[5-9],\d\d\d" if aborts else r"(15,9|16,0)\d\d"
    assert run.returncode == 0 and re.search(rf"a \.file path over {threshold} characters", run.stdout), run
    small = (tmp_path / "small.ptx").read_text()
    assert len(small.splitlines()) <= 12
    assert bare(*ptxas, "small.ptx").returncode in (-signal.SIGSEGV, -signal.SIGABRT)
    (tmp_path / "cured.ptx").write_text(re.sub(r"[px]{10000}", "", small, count=1))
    assert bare(*ptxas, "cured.ptx").returncode == 0, "the result is valid but for its fault"


@pytest.mark.skipif(not CUDA_12_2.exists(), reason="`make test-old-toolchains` installs them")
def test_wide_numba_record_on_ptxas_12_4(rollcage, bare, tmp_path):
    wide = bare(
        CUDA_12_2 / "bin/python", SOURCE / "tests/compile/numba_wide_record.py", env={"CUDA_HOME": CUDA_12_2}
    )
    (tmp_path / "wide.ptx").write_text(wide.stdout)
    ptxas = [CUDA_12_4 / "bin/ptxas", "-arch", "sm_86", "-o", "/dev/null"]
    run = rollcage("reduce", "wide.ptx", "-o", "small.ptx", "--", *ptxas, "{}")
    assert run.returncode == 0 and "a name over" in run.stdout, run
    assert len((tmp_path / "small.ptx").read_text().splitlines()) <= 20
    assert bare(*ptxas, "small.ptx").returncode < 0


@pytest.mark.parametrize(
    ("original", "other"),
    [
        ("kill -SEGV $$", "kill -ABRT $$"),
        ("exit 3", "exit 4"),
        ("echo 'error: too wide' >&2; exit 1", "echo 'error: syntax' >&2; exit 1"),
    ],
)
def test_keeps_the_same_failure(reducing, original, other):
    assert reducing(f"if grep -q word40_ {{}}; then {original}; else {other}; fi")[1] == "word40_\n"


@pytest.mark.unsanitized
def test_tells_two_silent_segfaults_of_a_grandchild_apart(reducing, bare):
    source = "int main(int count, char** words) { if (*words[1] == '1') *(volatile int*)0 = 1; *(volatile int*)8 = 2; }"
    assert bare("cc", "-xc", "-", "-o", "crash", input=source).returncode == 0
    run, result = reducing("./crash $(grep -c word40_ {}); exit 9")
    assert result == "word40_\n" and "at crash+0x" in run.stdout, run


def test_a_time_out_is_a_failure_and_leaves_no_process(reducing, tmp_path):
    run, result = reducing(
        "grep -q word0_ {} || exit 0; sleep 100 & echo $! >>pids; wait", "--timeout", "0.3"
    )
    assert result == "word0_\n" and "past the time limit of 0.3 s" in run.stdout, run
    pids = (tmp_path / "pids").read_text().split()
    assert eventually(lambda: not any(map(is_running, pids)))


def is_running(pid):
    try:
        return b"sleep" in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return False


def test_a_flaky_crash(reducing):
    every_third = (
        "grep -q word40_ {} || exit 0; echo >>runs; [ $(($(wc -l <runs) % 3)) != 0 ] || kill -SEGV $$"
    )
    run, result = reducing(every_third, "--jobs", "1")
    assert result == "word40_\n" and "in 13 of 40 runs" in run.stdout, run


def test_ctrl_c_leaves_the_best_so_far_and_nothing_else(tree, environment, tmp_path):
    (tmp_path / "in.txt").write_text(WORDS)
    (tmp_path / "tmp").mkdir()
    script = (
        "grep -q word3_ {} || exit 0; [ $(wc -l <{}) -gt 10 ] || { touch stuck; sleep 100; }; kill -SEGV $$"
    )
    process = subprocess.Popen(
        [tree.rollcage, "reduce", "in.txt", "-o", "out.txt", "-j", "1", "--", "sh", "-c", script],
        cwd=tmp_path,
        env={**environment, "TMPDIR": str(tmp_path / "tmp")},
        stdout=subprocess.PIPE,
        text=True,
    )
    while not (tmp_path / "stuck").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert "best so far" in process.communicate(timeout=30)[0] and process.returncode == 130
    assert (tmp_path / "out.txt").read_text().split() == WORDS.split()[:16]
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in.txt -o out.txt -- true {}", "did not show in 40 runs"),
        ("in.txt -o out.txt -- no-such-program {}", "cannot run no-such-program: No such file"),
        ("in.txt -o out.txt -- false", "needs {}"),
        ("in.txt -- false {}", "needs -o"),
        ("in.txt -o ./in.txt -- false {}", "would overwrite the original"),
        ("in.txt -o none/out.txt -- false {}", "cannot write"),
        ("in.txt -o . -- false {}", "not a plain file"),
        ("none.txt -o out.txt -- false {}", "cannot open none.txt"),
        ("/bin/true -o out.txt -- false {}", "is binary"),
        ("in.txt", "is a file, not an incident"),
    ],
)
def test_bad_requests_name_their_cause(rollcage, tmp_path, arguments, cause):
    (tmp_path / "in.txt").write_text(WORDS)
    run = rollcage("reduce", *arguments.split())
    assert run.returncode == 2 and cause in run.stderr, run
    assert (tmp_path / "in.txt").read_text() == WORDS and not (tmp_path / "out.txt").exists()


def test_standard_input_is_not_overwritten(rollcage, tmp_path):
    (tmp_path / "in.txt").write_text(WORDS)
    with (tmp_path / "in.txt").open() as original:
        run = rollcage("reduce", "-", "-o", "in.txt", "--", "false", "{}", stdin=original)
    assert (run.returncode, (tmp_path / "in.txt").read_text()) == (2, WORDS), run
