"""A compile runs in a worker, and the program cannot tell unless the compiler dies."""

import json
import re
from pathlib import Path

import pytest
from harness import eventually

from compile import inputs

EVERY_API = """
def show(handle, *more):
    say(handle.everything(), *more)
    handle.destroy()

program = Nvvm(NVVM, ir())
say(program.everything(), program.compile("-arch=compute_90", function="VerifyProgram").everything())
lto = program.add(LIBDEVICE.read_bytes(), "LazyAddModuleToProgram").compile("-gen-lto").get("CompiledResult")
show(program, program.compile("-arch=compute_90").everything())
show(Nvvm(NVVM, "define nonsense").compile())
show(Nvvm(NVVM, ir()).compile("-no-such-option"))
show(Nvvm(NVVM).compile())

program = Nvrtc(NVRTC, '#include "t.h"\\n' + CUDA, headers={"t.h": "template <class T> __global__ void t() {}"})
say(program.call("AddNameExpression", b"t<int>"), program.lowered("t<int>"), program.everything())
cubin = program.compile("-arch=sm_90", "-lineinfo", "-rdc=true").get("CUBIN")
show(program, program.lowered("t<int>"), program.lowered("t<char>"), program.call("AddNameExpression", b"k"),
     program.call("GetPCHCreateStatus"), program.call("GetPTX", None))
show(Nvrtc(NVRTC, "nonsense").compile(), Nvrtc(NVRTC, CUDA).call("CompileProgram", 1, None))
show(Nvrtc(NVRTC, CUDA).compile("-dlto"))

Path("k.ptx").write_text(ptx_defining("f"))
show(JitLink(JITLINK, "-arch=sm_90", "-lineinfo").add(cubin, CUBIN).add_file("k.ptx").complete())
link = JitLink(JITLINK, "-arch=sm_90", "-lto", "-ptx", abi="13_0").add(lto, LTOIR).complete()
show(link, link.everything())
show(JitLink(JITLINK, "-arch=sm_90").add(ptx_calling("absent")).complete())
show(JitLink(JITLINK, "-arch=sm_90").add(ptx(value="nonsense;")))
show(JitLink(JITLINK, "-arch=sm_90").add_file("absent.ptx"))
show(JitLink(JITLINK, "-arch=sm_90").add(b"", CUBIN))
show(JitLink(JITLINK, "-no-such-option"))
"""


def test_every_result_is_the_same_bare_isolated_and_cached(compiling, tmp_path):
    bare = compiling(EVERY_API, guarded=False)
    assert [said[0]["status"] for said in bare.said[9:13]] == [0, 0, 6, 4]
    for options in (["--no-cache"], [], []):
        run = compiling(EVERY_API, *options)
        assert (run.said, run.stderr, run.rules) == (bare.said, bare.stderr, [])
        assert (tmp_path / "cache").exists() == (not options)


@pytest.mark.parametrize(
    ("crash", "status", "suspect"),
    [
        ("Nvvm(NVVM, BROKEN_IR).compile('-arch=compute_90')", 9, "[intrinsic-signature]"),
        ("JitLink(JITLINK, '-arch=sm_90').add(LONG_PATH_PTX)", 4, "[long-path]"),
        (
            "Nvrtc(NVRTC, f'#line 1 \"{LONG_NAME}\"\\n' + CUDA).compile('-arch=sm_90', '-lineinfo')",
            6,
            "[long-path]",
        ),
        ("stand_in('exit')", 6, "exit status 3"),
        ("stand_in('abort')", 6, "last words"),
    ],
)
def test_crash_is_an_ordinary_failure_and_the_next_compile_works(compiling, crash, status, suspect):
    assert compiling(crash, guarded=False, status=None).status != 0
    code = f"""
        failed = {crash}
        say(failed.status, failed.log())
        say(Nvvm(NVVM, ir()).compile().status, JitLink(JITLINK, "-arch=sm_90").add(ptx()).complete().status)
    """
    run = compiling(code, "--no-repair")
    assert run.rules == ["error[compiler-crashed]"]
    assert run.said[0][0] == status
    assert suspect in run.said[0][1] and suspect in run.stderr
    assert run.said[1] == [0, 0]


def test_incident_holds_the_inputs_options_and_headers(compiling, tmp_path):
    header = f'#line 1 "{inputs.LONG_NAME}"\n{inputs.CUDA}'
    (tmp_path / "bad.h").write_text(header)
    [folder] = compiling("""Nvrtc(NVRTC, '#include "bad.h"').compile("-arch=sm_90", "-lineinfo")""").folders
    job = json.loads((folder / "job.json").read_text())
    assert job["calls"][1]["options"] == ["-arch=sm_90", "-lineinfo"]
    assert (folder / job["calls"][0]["inputs"][0]["file"]).read_text() == '#include "bad.h"'
    assert [(read["name"], (folder / read["file"]).read_text()) for read in job["files_read"]] == [
        ("bad.h", header)
    ]


def test_link_that_lost_an_input_does_not_complete(compiling):
    code = (
        "link = JitLink(JITLINK, '-arch=sm_90').add(ptx('a')).add(LONG_PATH_PTX); say(link.call('Complete'))"
    )
    assert compiling(code, "--no-repair").said == [[4]]


@pytest.mark.parametrize(
    ("option", "compile", "rule"),
    [
        ("--compile-timeout=0.3", "Nvrtc(NVRTC, SLOW_CUDA).compile('-arch=sm_90')", "compile-timed-out"),
        ("--compile-memory=400M", "stand_in('grow')", "compile-out-of-memory"),
    ],
)
def test_limits(compiling, option, compile, rule):
    run = compiling(f"failed = {compile}; say(failed.status, failed.log(), stand_in('').status)", option)
    [[status, log, next_status]] = run.said
    assert (status, next_status, run.rules) == (6, 0, [f"error[{rule}]"])
    assert rule in log


def test_time_for_which_the_program_is_stopped_is_not_the_compiles(compiling):
    code = """
        import subprocess
        stand_in("")
        everyone = " ".join(map(str, [os.getpid(), *helpers()]))
        subprocess.Popen(f"sleep 0.1; kill -STOP {everyone}; sleep 3; kill -CONT {os.getpid()}; "
                         f"sleep 0.1; kill -CONT {everyone}", shell=True)
        say(stand_in("slow").status)
    """
    run = compiling(code, "--compile-timeout=2.5")
    assert (run.said, run.rules) == ([[0]], [])


def test_cancel_callback(compiling):
    code = """
        for source, answers in (SLOW_CUDA, iter([0] * 5)), (CUDA, iter([0] * 10**6)), (CUDA, iter([])):
            callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(lambda *_: next(answers, 1))
            program = Nvrtc(NVRTC, source)
            program.call("SetFlowCallback", callback, None)
            say(program.compile("-arch=sm_90").status)
    """
    run = compiling(code)
    assert (run.said, run.rules) == ([[16], [0], [16]], [])


@pytest.mark.parametrize("subreaper", [0, 1])
def test_no_state_leaks_and_no_child_is_seen(subreaper, compiling):
    code = f"""
        ctypes.CDLL(None).prctl(36, {subreaper})
        signal.signal(signal.SIGCHLD, lambda *_: say("SIGCHLD"))
        say([stand_in("").get("PTX").split()[0] for _ in range(3)], compiled_by(stand_in("")) == os.getpid())
        try:
            os.wait()
        except ChildProcessError:
            say("no child")
    """
    assert compiling(code, "--no-cache").said == [[["1", "1", "1"], False], ["no child"]]


def test_precompiled_headers_keep_their_worker(compiling, tmp_path):
    (tmp_path / "big.h").write_text("__device__ int shared_by_all;")
    code = """
        for source in "", "// another":
            program = Nvrtc(NVRTC, '#include "big.h"\\n' + CUDA + source)
            program.library.nvrtcSetPCHHeapSize(ctypes.c_size_t(64 << 20))
            size = ctypes.c_size_t()
            say(program.compile("-pch").everything(), program.call("GetPCHCreateStatus"),
                program.call("GetPCHHeapSizeRequired", ctypes.byref(size)), size.value > 0)
    """
    temporary = {"TMPDIR": str(tmp_path)}
    bare, guarded = (
        re.sub(r"pch_\d+", "", compiling(code, guarded=b, env=temporary).stdout) for b in (False, True)
    )
    assert guarded == bare and "using precompiled header" in bare
    assert not (tmp_path / "cache/entries").exists()
    assert eventually(lambda: not list(tmp_path.glob("__nvrtc*")))


def test_parallel_callers_compile_at_once(compiling):
    code = """
        statuses = []
        threads = [threading.Thread(target=lambda n=n: statuses.append(stand_in(f"meet {n}").status)) for n in (0, 1)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        say(*statuses)
    """
    assert compiling(code).said == [[0, 0]]


def test_both_sides_of_a_fork_finish_an_open_link(compiling):
    code = """
        link = JitLink(JITLINK, "-arch=sm_90").add(ptx_calling("f"))
        child = os.fork()
        if child:
            os.waitpid(child, 0)
        say(link.add(ptx_defining("f")).complete().everything())
        link.destroy()
    """
    child, parent = compiling(code, "--no-cache").said
    assert child == parent and child[0]["status"] == 0


def test_program_may_close_our_descriptors_or_kill_our_helpers(compiling):
    code = """
        link = JitLink(JITLINK, "-arch=sm_90").add(ptx("a"))
        os.closerange(3, 1000)
        files = [open(f"own{n}", "w") for n in range(20)]
        link.add(ptx("b"))
        for helper in helpers():
            os.kill(helper, signal.SIGKILL)
        while helpers():
            time.sleep(0.01)
        say(link.complete().status, sum(os.fstat(file.fileno()).st_size for file in files))
    """
    run = compiling(code, "--no-cache")
    assert (run.said, run.stderr) == ([[0, 0]], "")


def test_killed_worker_is_replaced_once(compiling):
    run = compiling("say(stand_in('killed once').status, stand_in('killed').status)")
    assert (run.said, run.rules) == ([[0, 6]], ["error[compiler-crashed]"])
    assert "crashed (SIGKILL)" in run.stderr


def test_workers_die_with_the_program_though_its_child_lives_on(compiling, tmp_path):
    code = """
        stand_in("")
        threading.Thread(target=stand_in, args=["hang"]).start()
        time.sleep(0.2)
        say(*helpers())
        if os.fork() == 0:
            os.close(1), os.close(2)
            for _ in range(2000):
                Path("done").exists() or time.sleep(0.01)
        os._exit(0)
    """

    def running(pid):
        try:
            return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
        except OSError:
            return False

    [pids] = compiling(code).said
    gone = eventually(lambda: not any(map(running, pids)))
    (tmp_path / "done").touch()
    assert len(pids) >= 2 and gone


def test_worker_follows_the_folder_and_a_library_opened_by_relative_path(compiling, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "h.h").write_text(f"__device__ int from_{name};")
    code = """
        library = os.path.relpath(NVRTC)
        ctypes.CDLL(library)
        for name in "ab":
            os.chdir(name)
            say(f"from_{name}".encode() in Nvrtc(library, '#include "h.h"').compile().get("PTX"))
            os.chdir("..")
    """
    run = compiling(code)
    assert (run.said, run.stderr) == ([[True], [True]], "")


def test_unknown_function_gets_a_real_compiled_handle(compiling):
    run = compiling(
        "say(stand_in('').call('AddUp', 1, 2, 3, 4, 5, 6, 7), stand_in('').call('AddUp', *[0] * 7))"
    )
    assert run.said == [[28, 0]]
    assert run.stderr.count("nvrtcAddUp is newer") == 1


def test_header_that_only_the_program_can_read_is_compiled_there(compiling):
    code = """
        header = ctypes.CDLL(None).memfd_create(b"header", 0)
        os.write(header, CUDA.encode())
        say(Nvrtc(NVRTC, f'#include "/proc/self/fd/{header}"').compile().status)
    """
    run = compiling(code)
    assert run.said == [[0]] and "not isolated" in run.stderr
