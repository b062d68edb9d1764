"""`rollcage replay` and `rollcage reduce` on incidents that real runs have left."""

import json
import os
import re
import shutil
import signal

import pytest
from compile.running import cuda_root
from harness import SOURCE, read_json
from reducer_inputs import numba_module_with_malformed_intrinsic

STORED = SOURCE / "tests/report/format-1"
CRASHES = (-signal.SIGSEGV, -signal.SIGABRT)


@pytest.fixture
def environment(environment):
    """The toolkit is where Rollcage looks. ASan reports each of a compiler's overruns, and is quicker with no symbols."""
    asan = environment.get("ASAN_OPTIONS", "") + ":symbolize=0"
    return {**environment, "CUDA_HOME": str(cuda_root()), "ASAN_OPTIONS": asan}


@pytest.fixture
def incident_of(compiling, tmp_path):
    """Runs the code, and moves its last incident to the folder `moved`."""

    def run(code, *options):
        return shutil.move(compiling(code, "--no-repair", *options).folders[-1], tmp_path / "moved")

    return run


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED / "compiler", tmp_path / "stored")


def edit_json(path, change):
    value = read_json(path)
    change(value)
    path.write_text(json.dumps(value))


@pytest.fixture
def reproduce(bare):
    def run(folder, library):
        built = bare("cc", "-Wall", "-Werror", "reproduce.c", "-o", "reproduce", "-ldl", cwd=folder)
        assert built.returncode == 0, built
        alone = {"LD_LIBRARY_PATH": library.parent, "CUDA_CACHE_DISABLE": 1, "LD_PRELOAD": ""}
        return bare("./reproduce", library, cwd=folder, env=alone)

    return run


def test_numba_module_with_a_malformed_intrinsic(incident_of, rollcage, reproduce, compilers, tmp_path):
    (tmp_path / "big.ll").write_text(numba_module_with_malformed_intrinsic())
    incident_of(f"""
        program = Nvvm(NVVM, open('{SOURCE}/tests/reduce/numba_kernel.ll').read(), open('big.ll').read())
        program.add(open('{compilers["libdevice"]}', 'rb').read(), 'LazyAddModuleToProgram')
        program.compile('-arch=compute_90', '-fma=1')""")
    process = {"pid": 7, "host": "node", "program": "solver", "rank": 3, "test": "test_a.py::test_b"}
    edit_json(tmp_path / "moved/finding.json", lambda finding: finding.update(process=process))
    run = rollcage("reduce", "moved", "-o", "small.ll")
    assert run.returncode == 0 and "call @llvm.memset.p0i8.i64" in run.stdout, run
    assert len((tmp_path / "small.ll").read_text().splitlines()) <= 20
    reduced = tmp_path / "small.ll.incident"
    assert read_json(reduced / "finding.json")["process"] == process
    assert [call["options"] for call in read_json(reduced / "job.json")["calls"]] == [[], [], []]
    assert rollcage("replay", reduced, "--runs", "1").returncode == 1
    assert reproduce(reduced, compilers["nvvm"]).returncode == -signal.SIGSEGV


@pytest.mark.parametrize("incident", ["moved", "moved/finding.json"])
def test_an_incidents_own_input_is_not_overwritten(incident, incident_of, rollcage):
    incident_of("Nvvm(NVVM, BROKEN_IR).compile()")
    run = rollcage("reduce", incident, "-o", "moved/input-1.ll")
    assert run.returncode == 2 and "would overwrite the original" in run.stderr, run


def test_a_link_of_several_modules(incident_of, rollcage, reproduce, compilers, tmp_path):
    incident_of(
        "JitLink(JITLINK, '-arch=sm_89', '-maxrregcount=64').add(ptx('first')).add(LONG_PATH_PTX).complete()"
    )
    run = rollcage("reduce", "moved/")
    assert (
        run.returncode == 0
        and "a .file path over 1" in run.stdout
        and "the option -arch=sm_89\n" in run.stdout
    ), run
    (only,) = (tmp_path / "moved-reduced").glob("input-*")
    assert len(only.read_text().splitlines()) <= 12
    assert reproduce(tmp_path / "moved-reduced", compilers["jitlink"]).returncode in CRASHES
    (group,) = json.loads(rollcage("report", ".", "--json").stdout)["findings"]
    assert (group["count"], group["details"][-1]["label"]) == (1, "depends on")


def test_headers_travel_with_the_incident(incident_of, rollcage, reproduce, compilers, tmp_path):
    project = tmp_path / "project"
    (project / "include/detail").mkdir(parents=True)
    (project / "include/detail/outer.h").write_text('#include "../inner.h"\n')
    (project / "include/inner.h").write_text(f'#include "{project}/absolute.h"\n')
    (project / "absolute.h").write_text("#define RESULT 7\n")
    (project / "beside.h").write_text(
        f'#line 1 "{"d" * 20_000}"\n__global__ void k(int* p) {{ *p = RESULT; }}\n'
    )
    incident_of(f"""
        source = '#include <detail/outer.h>\\n#include "beside.h"\\n'
        Nvrtc(NVRTC, source, 'project/k.cu').compile('-arch=sm_89', '-lineinfo', '-I{project}/include')""")
    shutil.rmtree(project)
    run = rollcage("replay", "moved", "--runs", "1")
    assert run.returncode == 1, run

    # Hundreds of crashes take long, so the reduction is of an error that needs the same headers.
    (header,) = [path for path in (tmp_path / "moved").glob("header-*") if "#line" in path.read_text()]
    header.write_text("#if RESULT\n#error found\n#endif\n".ljust(header.stat().st_size))
    edit_json(
        tmp_path / "moved/finding.json",
        lambda finding: finding["typed"].update(failure={"kind": "rejected", "cause": "status 6"}),
    )
    assert rollcage("reduce", "moved").returncode == 0
    (header,) = (tmp_path / "moved-reduced").glob("header-*")
    assert header.read_text() == "#error found\n"
    run = reproduce(tmp_path / "moved-reduced", compilers["nvrtc"])
    assert run.returncode == 1 and "#error directive: found" in run.stdout, run


def test_incident_of_the_first_release_is_reduced(stored, rollcage, tmp_path):
    run = rollcage("reduce", stored, "-o", "small.ll")
    assert run.returncode == 0 and "llvm.memset" in (tmp_path / "small.ll").read_text(), run
    replayed = rollcage("replay", "small.ll.incident", "--runs", "1")
    assert replayed.returncode == 1 and "as recorded" in replayed.stdout, replayed


def test_exit_status_says_how_the_replay_went(stored, rollcage):
    edit_json(stored / "job.json", lambda job: job["calls"][1]["inputs"][0].pop("size"))
    module = stored / "input-1.ll"
    broken = module.read_text()
    for text, status, label, words in (
        (broken, 1, "as recorded", "crashes (SIGSEGV"),
        (broken.replace("llvm.memset", "plain"), 0, "no failure", "compiles"),
        (broken + "nonsense", 3, "otherwise", "fails (status 9)"),
    ):
        module.write_text(text)
        run = rollcage("replay", stored, "--runs", "2")
        # This crash reads stale heap, so the environment decides its site, and each site has a row.
        rows = re.findall(rf"^{label} +(\d) of 2 runs: {re.escape(words)}", run.stdout, re.MULTILINE)
        assert (run.returncode, sum(map(int, rows))) == (status, 2), run


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("hang", ["--compile-timeout", "0.2"], "runs past the time limit of 0.2 s"),
        ("grow", ["--compile-memory", "150.5M"], "outgrows the memory limit"),
        ("exit", [], "crashes (exit status 3)"),
    ],
)
def test_each_kind_of_failure_replays_on_the_library_given(
    incident_of, rollcage, compilers, source, options, words
):
    incident_of(f"stand_in('{source}')", *options)
    run = rollcage("replay", "moved", "--runs", "1", "--library", compilers["stand_in"])
    assert run.returncode == 1 and words in run.stdout, run
    # The incident names the stand-in, but this machine's NVRTC is taken, and finds no program in the source.
    run = rollcage("replay", "moved", "--runs", "1")
    assert run.returncode == 3 and "NVRTC 13.99 was not found here" in run.stdout, run


def test_a_crash_that_comes_and_goes_has_a_rate(incident_of, rollcage, bare, tmp_path):
    incident_of("stand_in('abort')")
    source = f"""#include <stdlib.h>
        #include <unistd.h>
        #include <sys/stat.h>
        int nvrtcVersion(int* major, int* minor) {{ *major = *minor = 13; return 0; }}
        int nvrtcCreateProgram(void) {{ return 0; }}
        int nvrtcCompileProgram(void) {{ if (mkdir("{tmp_path}/odd", 0700) == 0) abort(); return rmdir("{tmp_path}/odd"); }}"""
    assert bare("cc", "-shared", "-fPIC", "-xc", "-", "-o", "flaky.so", input=source).returncode == 0
    run = rollcage("replay", "moved", "--library", "flaky.so", "--runs", "10")
    assert run.returncode == 1 and "5 of 10 runs: crashes" in run.stdout and "50% of runs" in run.stdout, run


@pytest.mark.unsanitized
def test_a_site_that_the_heap_decides_keeps_no_needless_line(incident_of, rollcage, bare, tmp_path):
    folder = incident_of("stand_in('abort')")
    edit_json(folder / "job.json", lambda job: job["calls"][0]["inputs"][0].pop("size"))
    (folder / "input-1.cu").write_text("needed\nneedless\n")
    # Without the second line it aborts at another site, unless the heap has many holes.
    source = """#include <malloc.h>
        #include <stdlib.h>
        #include <string.h>
        static char text[99];
        int nvrtcVersion(int* major, int* minor) { *major = *minor = 13; return 0; }
        int nvrtcCreateProgram(void* program, const char* source) { strcpy(text, source); return 0; }
        int nvrtcCompileProgram(void) {
          if (!strstr(text, "needed")) return 0;
          if (strstr(text, "needless") || mallinfo().ordblks > 20) abort();
          abort();
        }"""
    assert bare("cc", "-shared", "-fPIC", "-xc", "-", "-o", "stray.so", input=source).returncode == 0
    run = rollcage("reduce", "moved", "--library", "stray.so", "-o", "small.cu")
    assert run.returncode == 0 and "crashes (SIGABRT at stray.so+" in run.stdout, run
    assert (tmp_path / "small.cu").read_text() == "needed\n"


def test_an_incident_cannot_make_us_write_anywhere(incident_of, rollcage, tmp_path):
    folder = incident_of("stand_in('abort')")
    (folder / "input-1.cu").write_text("__global__ void k() {}")
    (tmp_path / "tmp").mkdir()

    def meddle(job):
        job["calls"][0]["inputs"][0].pop("size")
        job["calls"][1]["options"] = [
            "-arch=sm_89",
            f"--time={tmp_path}/times.csv",
            f"--create-pch={tmp_path}/a.pch",
        ]
        names = [f"{tmp_path}/absolute.h", "../" * 40 + f"{tmp_path}/relative.h"]
        job["files_read"] = [{"file": f"header-{n}.cu", "name": name} for n, name in enumerate(names)]
        for header in job["files_read"]:
            (folder / header["file"]).write_text("int a;")

    edit_json(folder / "job.json", meddle)
    before = sorted(tmp_path.rglob("*"))
    run = rollcage("replay", folder, "--runs", "1", env={"TMPDIR": tmp_path / "tmp"})
    assert run.returncode == 0 and run.stdout.count("not known to be harmless") == 2, run
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("command", ["replay", "reduce", "report"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: os.truncate(folder / "finding.json", 90), "finding.json is truncated"),
        (lambda folder: os.truncate(folder / "job.json", 90), "job.json is truncated"),
        (lambda folder: os.truncate(folder / "input-1.ll", 90), "input-1.ll has 90 bytes, not the"),
        (lambda folder: (folder / "finding.json").unlink(), "finding.json is missing"),
        (lambda folder: (folder / "finding.json").write_text("[1]"), "finding.json is damaged"),
        (
            lambda folder: edit_json(folder / "finding.json", lambda it: it.update(format=2)),
            "format 2, and this Rollcage",
        ),
        (
            lambda folder: edit_json(folder / "finding.json", lambda it: it.update(rule="../x")),
            "not a rule's id",
        ),
        (
            lambda folder: (folder / "input-1.ll").unlink() or (folder / "input-1.ll").symlink_to(__file__),
            "not a plain file",
        ),
        (
            lambda folder: edit_json(folder / "finding.json", lambda it: it.update(severity="Odd")),
            "its severity",
        ),
        (shutil.rmtree, "No such file"),
    ],
)
def test_a_damaged_incident_gets_a_clear_message(stored, rollcage, command, damage, cause):
    damage(stored)
    run = rollcage(command, stored)
    assert run.returncode == 2 and cause in run.stderr, run


def test_what_cannot_be_replayed_says_why(rollcage, compilers):
    run = rollcage("replay", STORED / "lifetime")
    assert run.returncode == 2 and "holds no compile" in run.stderr, run
    run = rollcage("replay", STORED / "compiler", "--library", compilers["nvrtc"])
    assert run.returncode == 2 and "but the incident needs libNVVM" in run.stderr, run
