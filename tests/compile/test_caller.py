"""A worker compiles as the calling thread would have, however that has changed since the last compile."""

import os

import pytest

DESCRIBE = """
import locale, resource
def caller():
    program = stand_in("caller")
    return program.get("PTX").split()[0], compiled_by(program) != os.getpid()
"""
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.mark.parametrize(
    "change",
    [
        "os.umask(0o057)",
        "resource.setrlimit(resource.RLIMIT_NOFILE, (321, 321))",
        "locale.setlocale(locale.LC_NUMERIC, 'C.UTF-8')",
        "ctypes.CDLL('libm.so.6').fesetround(0x400)",
        pytest.param(
            "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])",
            marks=pytest.mark.skipif(len(os.sched_getaffinity(0)) == 1, reason="needs two processors"),
        ),
        pytest.param("os.setgid(65534)", marks=as_root),
    ],
)
def test_state_follows_the_caller(change, compiling):
    code = DESCRIBE + f"say(*caller()); {change}; say(*caller())"
    (before, _), (after, _) = compiling(code, guarded=False).said
    assert before != after
    assert compiling(code, "--no-cache").said == [[before, True], [after, True]]


def test_modes_are_part_of_the_caches_key(compiling):
    code = DESCRIBE + "say(*caller()); ctypes.CDLL('libm.so.6').fesetround(0x400); say(*caller())"
    before, after = compiling(code).said
    assert before != after


@as_root
@pytest.mark.parametrize("drop", ["os.setuid(65534)", "os.seteuid(65534)"])
def test_header_that_the_program_may_no_longer_read(drop, compiling, tmp_path):
    (tmp_path / "secret.h").write_text("__device__ int v = 4242;")
    (tmp_path / "secret.h").chmod(0o600)
    tmp_path.chmod(0o755)
    read = """say(Nvrtc(NVRTC, '#include "secret.h"').compile("-I.").status)"""
    assert compiling(f"{read}; {drop}; {read}").said == [[0], [6]]


@as_root
@pytest.mark.unsanitized
def test_nvrtc_goes_on_after_chroot(compiling):
    code = """
        say(Nvrtc(NVRTC, "__device__ int a;").compile().status)
        os.makedirs("empty", exist_ok=True), os.chroot("empty"), os.chdir("/")
        say(Nvrtc(NVRTC, "__device__ int b;").compile().status)
    """
    for _ in "compiled", "cached":
        assert compiling(code).said == [[0], [0]]


@as_root
@pytest.mark.unsanitized
def test_header_in_a_descriptor_that_only_the_program_may_open(compiling, tmp_path):
    tmp_path.chmod(0o755)
    code = """
        Nvrtc(NVRTC, "").compile()
        header = ctypes.CDLL(None).memfd_create(b"h", 0)
        os.setgid(65534), os.setuid(65534)
        say(Nvrtc(NVRTC, f'#include "/proc/{os.getpid()}/fd/{header}"').compile().status)
    """
    assert compiling(code).said == [[0]]


REDIRECTS = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
static const char* real(const char* path) { return strncmp(path, "/virtual/", 9) ? path : path + 9; }
#define NEXT(name) ((long (*)())dlsym(RTLD_NEXT, name))
long fopen(const char* path, const char* mode) { return NEXT("fopen")(real(path), mode); }
int open(const char* path, int flags, int mode) { return NEXT("open")(real(path), flags, mode); }
int __xstat(int version, const char* path, void* out) { return syscall(SYS_stat, real(path), out); }
"""


@pytest.mark.unsanitized
def test_preloaded_library_costs_the_worker_only_where_it_redirects_a_path(build, compiling, tmp_path):
    build("redirects.so", REDIRECTS, "-w", "-shared", "-fPIC")
    (tmp_path / "h.h").write_text("__device__ int v;")
    for folder, isolated in (".", True), ("/virtual", False):
        code = f"""say(Nvrtc(NVRTC, '#include "{folder}/h.h"').compile("-I.").status)"""
        run = compiling(code, env={"LD_PRELOAD": tmp_path / "redirects.so"})
        assert (run.said, "not isolated" not in run.stderr) == ([[0]], isolated)


@pytest.mark.unsanitized
def test_header_that_landlock_denies(compiling, tmp_path):
    (tmp_path / "h.h").write_text("__device__ int v;")
    code = """
        libc, NO_NEW_PRIVILEGES, READ_FILE = ctypes.CDLL(None), 38, 4
        libc.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0)
        Nvrtc(NVRTC, "").compile()
        rules = libc.syscall(444, READ_FILE.to_bytes(8, "little"), 8, 0)
        proc = os.open("/proc", os.O_PATH)
        libc.syscall(445, rules, 1, READ_FILE.to_bytes(8, "little") + proc.to_bytes(4, "little"), 0)
        if libc.syscall(446, rules, 0) == 0:
            say(Nvrtc(NVRTC, '#include "h.h"').compile("-I.").status)
    """
    if not compiling(code, guarded=False).said:
        pytest.skip("no Landlock")
    assert compiling(code).said == [[6]]


def test_change_in_the_middle_of_a_link_leaves_it_whole(compiling):
    code = """
        link = JitLink(JITLINK, "-arch=sm_90").add(ptx())
        before = set(helpers())
        os.umask(0o057)
        say(link.complete().status, len(link.get("LinkedCubin")) > 0)
        while before & set(helpers()):
            time.sleep(0.01)
    """
    assert compiling(code).said == [[0, True]]


@pytest.mark.unsanitized
@pytest.mark.parametrize(("megabytes", "rules"), [(256, []), (4, ["error[compiler-crashed]"])])
def test_stack_is_as_large_as_the_callers(megabytes, rules, compiling):
    code = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_STACK, (8 << 20, 8 << 20))
        stand_in("")
        threading.stack_size({megabytes} << 20)
        threading.Thread(target=lambda: say(stand_in("deep").status)).start()
    """
    run = compiling(code)
    assert (run.said, run.rules) == ([[6 if rules else 0]], rules)
