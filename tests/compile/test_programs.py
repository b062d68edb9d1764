"""ptxas, nvlink, cicc and nvcc as programs: what is guarded, and what their client sees."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from compile.running import cuda_root
from harness import eventually

from compile import inputs, programs
from compile.programs import ASSEMBLE, CICC, NVCC, NVLINK, PTXAS, PTXAS_IN_SHELL

pytestmark = pytest.mark.usefixtures("files")


@pytest.fixture
def files(tmp_path):
    (tmp_path / "k.ptx").write_text(programs.SOUND)
    (tmp_path / "k.cu").write_text(programs.CUDA)
    (tmp_path / "long.ptx").write_text(programs.LONG_PATH)


def as_client(*command):
    """Keeps the command's streams and status in files, apart from what Rollcage prints."""
    return "sh", "-c", '"$@" >out 2>err; echo $? >status', "sh", *command


def seen(folder):
    return [(folder / name).read_text() for name in ("status", "out", "err")]


def processes_in(folder):
    """The pid of each program that has this working folder, by its name."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink() == folder:
                found[(process / "exe").readlink().name] = int(process.name)
    return found


@pytest.mark.parametrize(
    "command",
    [
        [PTXAS, "--warn-on-spills", "-arch", "sm_80", "k.ptx", "-o", "result"],
        [PTXAS, "-arch=sm_80", "-ias", programs.SOUND, "-o", "result"],
        [PTXAS, "--version"],
        [PTXAS, "missing.ptx"],
        [PTXAS, "k.cu", "--gpu-name"],
        [NVLINK, "-arch=sm_80", "k.ptx", "-o", "result"],
        pytest.param([NVCC, "-cubin", "k.cu", "-o", "result"], marks=pytest.mark.unsanitized),
    ],
    ids=["file", "text", "version", "missing", "wrong", "nvlink", "nvcc"],
)
def test_the_client_cannot_tell(bare, rollcage, tmp_path, command):
    def outcome(run):
        result = tmp_path / "result"
        result.unlink(missing_ok=True)
        done = run(*as_client(*command))
        return seen(tmp_path), result.exists() and result.read_bytes(), done.stderr, done.rules

    assert outcome(rollcage) == outcome(bare)


def test_the_compiler_has_what_it_was_started_with(bare, rollcage, tmp_path):
    """It stops at a FIFO, where its state can be read."""
    os.mkfifo(tmp_path / "pipe.ptx")
    look = f"""
        trap '' USR1 CHLD; MARK=' a  b' LD_BIND_NOW=1 {PTXAS_IN_SHELL} -arch sm_80 pipe.ptx 7<k.cu 0<&- &
        exec 3>pipe.ptx
        for p in /proc/[0-9]*; do [ $p/exe -ef {PTXAS_IN_SHELL} ] && [ $p/cwd -ef . ] && break; done
        grep -E 'Sig(Blk|Ign)' $p/status; readlink $p/fd/7; tr '\\0' '\\n' <$p/cmdline
        tr '\\0' '\\n' <$p/environ | grep -E '^(MARK|LD_BIND|ROLLCAGE_KEPT)'"""
    expected = bare("bash", "-c", look).stdout
    assert "MARK= a  b" in expected and "k.cu" in expected
    assert rollcage("bash", "-c", look).stdout == expected


@pytest.mark.parametrize(
    "arguments",
    [
        "long.ptx",
        "- <long.ptx",
        '--input-as-string="$(cat long.ptx)"',
        "--options-file empty,options",
        "k.ptx --entry k -o long.ptx",
    ],
)
def test_a_long_path_is_repaired_in_a_copy(rollcage, tmp_path, arguments):
    (tmp_path / "options").write_text('-lineinfo\r\n"long.ptx"\r\n')
    (tmp_path / "empty").touch()
    is_output = arguments.endswith("-o long.ptx")
    command = f"{PTXAS_IN_SHELL} -arch sm_80 {'' if is_output else '-o k.cubin'} {arguments}"
    run = rollcage(*as_client("sh", "-c", command), env={"TMPDIR": "/nowhere"})
    assert seen(tmp_path) == ["0\n", "", ""]
    assert run.rules == ([] if is_output else ["long-path"])
    assert (tmp_path / ("long.ptx" if is_output else "k.cubin")).read_bytes().startswith(b"\x7fELF")
    assert is_output or (tmp_path / "long.ptx").read_text() == programs.LONG_PATH


@pytest.mark.parametrize(
    ("length", "options", "is_renamed"), [(17000, [], True), (17000, ["-c"], False), (40000, ["-c"], True)]
)
def test_code_that_is_yet_to_be_linked_keeps_each_name_that_it_can(
    rollcage, tmp_path, length, options, is_renamed
):
    name = "n" * length
    (tmp_path / "k.ptx").write_text(programs.SOUND.replace(" k(", f" {name}("))
    run = rollcage("--force-repair", *ASSEMBLE, *options, *([] if options else [f"--entry={name}"]))
    assert (run.returncode, run.rules) == (0, ["long-identifier"] * is_renamed)
    assert (name.encode() in (tmp_path / "k.cubin").read_bytes()) != is_renamed


def test_it_is_known_by_what_it_is(rollcage, tmp_path):
    shutil.copy(PTXAS, tmp_path / "step-3")
    assert rollcage("./step-3", "-arch=sm_80", "long.ptx").rules == ["long-path"]


@pytest.mark.parametrize(
    "texts",
    [
        # As in a program that is linked with libnvptxcompiler_static.a, and in one that parses --version.
        "JIT API Command Line Options|Cuda compilation tools, release 13.0|%s: NVIDIA (R) %s|Ptx optimizing assembler",
        "Cuda compilation tools, release 13.0|Cuda compiler driver|Cuda linker",
    ],
)
def test_a_program_of_that_name_and_with_its_texts_is_left_alone(rollcage, build, texts):
    source = f"""
        #include <stdio.h>
        const char texts[3 << 20] = "{texts}";
        int main(int count, char** words) {{ return puts(words[1]) < 0; }}"""
    run = rollcage(build("ptxas", source), "long.ptx")
    assert (run.stdout, run.rules) == ("long.ptx\n", [])


@pytest.mark.unsanitized
def test_a_crash_keeps_its_input_and_stays_a_crash(rollcage, tmp_path):
    run = rollcage(
        "--no-repair",
        *as_client("sh", "-c", f"{PTXAS_IN_SHELL} -arch sm_80 long.ptx; s=$?; rm long.ptx; exit $s"),
    )
    status, _, complaint = seen(tmp_path)
    assert int(status) - 128 in (signal.SIGSEGV, signal.SIGABRT) and "rollcage" not in complaint
    assert run.rules == ["compiler-crashed"] and "[long-path]" in run.stderr
    assert (run.incidents[0] / "input-1.ptx").read_text() == programs.LONG_PATH
    assert json.loads((run.incidents[0] / "job.json").read_text())["compiler"]["family"] == "ptxas"


@pytest.mark.unsanitized
def test_a_compiler_that_is_the_program_has_one_finding(rollcage):
    run = rollcage("--no-repair", PTXAS, "-arch=sm_80", "long.ptx")
    assert run.rules == ["compiler-crashed"] and run.returncode < 0
    assert (
        rollcage(
            "--no-repair", "--error-exitcode", "9", *as_client(PTXAS, "-arch=sm_80", "long.ptx")
        ).returncode
        == 9
    )


@pytest.mark.parametrize(("size", "status", "rules"), [(80000, 255, ["parameter-limit"]), (4000, 0, [])])
def test_a_rejection_gets_its_cause(rollcage, tmp_path, size, status, rules):
    (tmp_path / "k.ptx").write_text(
        f"{programs.HEAD}.visible .entry k(.param .b8 table[{size}]) {{ ret; }}\n"
    )
    run = rollcage(*ASSEMBLE)
    assert (run.returncode, run.rules) == (status, rules)


def test_strict_refuses_the_compile(rollcage, tmp_path):
    (tmp_path / "k.ptx").write_text(inputs.HUGE_FRAME_PTX)
    command = [PTXAS, "-arch=sm_90", "k.ptx", "-o", "k.cubin"]
    run = rollcage("--strict", *command)
    assert (run.returncode, run.rules, (tmp_path / "k.cubin").exists()) == (1, ["huge-frame"], False)
    assert rollcage("--strict", "--suppress", "huge-frame", *command).returncode == 0


@pytest.mark.parametrize(
    ("option", "rule"),
    [("--compile-timeout=0.3", "compile-timed-out"), ("--compile-memory=30M", "compile-out-of-memory")],
)
def test_limits(rollcage, tmp_path, option, rule):
    (tmp_path / "k.ptx").write_text(programs.SLOW)
    run = rollcage(option, *as_client(*ASSEMBLE))
    assert (seen(tmp_path), run.rules) == (["1\n", "", ""], [rule])
    assert not processes_in(tmp_path)
    assert rollcage("replay", "--runs=1", run.incidents[0], env={"CUDA_HOME": cuda_root()}).returncode == 1


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("option", "rule"),
    [("--compile-timeout=0.3", "compile-timed-out"), ("--compile-memory=100M", "compile-out-of-memory")],
)
def test_the_limits_of_nvcc_hold_for_the_host_compiler(rollcage, tmp_path, option, rule):
    source = programs.SLOW_TO_PREPROCESS
    (tmp_path / "k.cu").write_text(source)
    run = rollcage(option, NVCC, "-cubin", "k.cu", env={"TMPDIR": tmp_path})
    assert (run.returncode, run.rules) == (1, [rule]) and run.findings[0]["message"].startswith("nvcc ")
    assert (run.incidents[0] / "input-1.cu").read_text() == source
    assert eventually(lambda: not processes_in(tmp_path))


@pytest.mark.unsanitized
def test_the_stage_that_took_the_time_of_nvcc_is_named(rollcage, tmp_path):
    (tmp_path / "k.ptx").write_text(programs.SLOW)
    run = rollcage("--compile-timeout=1.5", NVCC, "-arch=sm_80", "-cubin", "k.ptx", env={"TMPDIR": tmp_path})
    assert run.rules == ["compile-timed-out"] and run.findings[0]["message"].startswith("ptxas ")


@pytest.mark.unsanitized
def test_a_stage_of_nvcc_is_repaired(rollcage, tmp_path):
    (tmp_path / "k.cu").write_text(f'#line 1 "{"d" * 20000}.cu"\n__global__ void k(int* p) {{ *p = 1; }}\n')
    run = rollcage(*as_client(NVCC, "-lineinfo", "-cubin", "k.cu"))
    assert (seen(tmp_path), run.rules) == (["0\n", "", ""], ["long-path"])


@pytest.mark.unsanitized
@pytest.mark.parametrize("program", [NVLINK, CICC, NVCC], ids=lambda program: program.name)
def test_the_others_crash_alike(rollcage, build, tmp_path, program):
    source = "__attribute__((constructor)) static void crash(void) { *(volatile int*)0 = 0; }"
    preload = f"LD_PRELOAD={build('crash.so', source, '-shared', '-fPIC')}"
    (tmp_path / "libmine.a").write_text("!<arch>\n")
    run = rollcage(*as_client("env", preload, program, "-arch", "compute_80", "k.cu", "-L.", "-lmine"))
    assert (run.incidents[0] / "input-2.a").exists() == (program == NVLINK)
    assert [finding["message"] for finding in run.findings] == [f"{program.name} 13.0 crashed (SIGSEGV)"]
    assert (run.incidents[0] / "input-1.cu").read_text() == programs.CUDA
    assert int(seen(tmp_path)[0]) == 128 + signal.SIGSEGV


def test_a_compiler_that_was_killed_is_not_said_to_have_crashed(rollcage, tmp_path):
    os.mkfifo(tmp_path / "pipe.ptx")
    kill = f"for p in /proc/[0-9]*; do [ $p/exe -ef {PTXAS_IN_SHELL} ] && [ $p/cwd -ef . ] && kill -9 ${{p#/proc/}}; done"
    run = rollcage("bash", "-c", f"{PTXAS_IN_SHELL} pipe.ptx & exec 3>pipe.ptx; {kill}; wait")
    assert [finding["message"] for finding in run.findings] == ["ptxas 13.0 was killed (SIGKILL)"]
    assert "inputs" not in run.stderr


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL, signal.SIGABRT])
def test_a_signal_from_the_client_ends_it_in_silence(tree, environment, tmp_path, sent):
    os.mkfifo(tmp_path / "pipe.ptx")
    command = [tree.rollcage, *as_client(PTXAS, "pipe.ptx")]
    run = subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True)
    with open(tmp_path / "pipe.ptx", "w"):
        os.kill(processes_in(tmp_path)["rollcage-compiler"], sent)
        assert run.communicate(timeout=60)[1] == ""
        assert eventually(lambda: not processes_in(tmp_path))
    assert int(seen(tmp_path)[0]) == 128 + sent


@pytest.mark.unsanitized
def test_with_no_supervisor_only_an_error_is_printed(rollcage, tmp_path):
    command = as_client("env", "-u", "ROLLCAGE_SUPERVISOR", PTXAS, "-arch=sm_80", "long.ptx")
    run = rollcage(*command)
    assert (seen(tmp_path), run.rules) == (["0\n", "", ""], ["long-path"])
    rollcage("--no-repair", *command)
    assert "error[compiler-crashed]" in seen(tmp_path)[2]
