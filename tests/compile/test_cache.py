"""A result is reused only while everything that the compiler looked at is unchanged."""

import pytest

WHO = "say(compiled_by(stand_in('')))"


def entries(tmp_path):
    return list(tmp_path.glob("cache/entries/*"))


def test_rerun_starts_no_worker_and_repeats_what_was_printed(compiling):
    code = "stand_in('print'); JitLink(JITLINK, '-arch=sm_90').add(ptx()).complete(); say(bool(helpers()))"
    first, second = compiling(code), compiling(code)
    assert (first.said, second.said) == ([[True]], [[False]])
    assert second.stdout.startswith("on stdout\n") and second.stderr == first.stderr == "on stderr\n"


def test_headers_that_were_read_or_looked_for_in_vain(compiling):
    code = """
        def value():
            source = '#include <h.h>\\n#if __has_include("extra.h")\\n#define N 4444\\n#endif\\n__device__ int v = N;'
            text = Nvrtc(NVRTC, source).compile("-Ifirst", "-Isecond", "-w").get("PTX")
            return [n for n in (1111, 2222, 3333, 4444) if str(n).encode() in text]
        def write(path, text):
            Path(path).parent.mkdir(exist_ok=True)
            Path(path).write_text(text)
            os.utime(path, (1, 1))
            return value()
        say(write("second/h.h", "#define N 1111"), value(), write("second/h.h", "#define N 2222"),
            write("first/h.h", "#define N 3333"), write("extra.h", ""))
        os.remove("extra.h")
        say(value())
    """
    assert compiling(code).said == [[[1111], [1111], [2222], [3333], [4444]], [[3333]]]


@pytest.mark.parametrize(
    "folder", ["/proc/self/cwd/include", "/proc/self/fd/77", "/proc/self/root/dev/fd/77", "link"]
)
def test_header_that_is_reached_through_proc(folder, compiling):
    code = f"""
        os.mkdir("include"), os.symlink("/proc/thread-self/fd/77", "link")
        os.dup2(os.open("include", os.O_RDONLY), 77)
        for number in "1111", "2222":
            Path("include/h.h").write_text("__device__ int v = " + number + ";")
            say(number.encode() in Nvrtc(NVRTC, '#include <h.h>').compile("-I{folder}").get("PTX"))
    """
    assert compiling(code).said == [[True], [True]]


@pytest.mark.parametrize("link", ["symlink", "link"])
def test_two_headers_become_one_file(link, compiling):
    code = f"""
        def value():
            text = Nvrtc(NVRTC, '__device__ int v = 1000\\n#include "a.h"\\n#include "b.h"\\n;').compile("-I.").get("PTX")
            return [n for n in (1001, 1002) if str(n).encode() in text]
        for name in "a.h", "b.h":
            Path(name).unlink(missing_ok=True), Path(name).write_text("#pragma once\\n+1\\n"), os.utime(name, (1, 1))
        say(value())
        os.remove("b.h"), os.{link}("a.h", "b.h")
        say(value())
    """
    assert compiling(code).said == compiling(code, guarded=False).said == [[[1002]], [[1001]]]


@pytest.mark.unsanitized
def test_library_that_the_compiler_loads(build, compiling, tmp_path):
    def answer(folder=None, text=None):
        if folder:
            build(f"{folder}/libpart.so", f'char answer[] = "{text}";', "-shared")
        search = {"LD_LIBRARY_PATH": f"{tmp_path}/first:{tmp_path}/second"}
        [[said]] = compiling("say(stand_in('library').get('PTX'))", env=search).said
        return said

    (tmp_path / "first").mkdir(), (tmp_path / "second").mkdir()
    answers = [answer(), answer("second", "old"), answer("second", "new"), answer("first", "nearer")]
    assert [said.split()[0] for said in answers] == ["none", "old", "new", "nearer"]
    assert answer() == answers[-1], "which names the process that compiled it"


def test_only_variables_that_the_compiler_reads_matter(compiling):
    code = """
        for name in "UNRELATED", "ALSO_UNRELATED", "STAND_IN_SETTING":
            os.environ[name] = "1"
            say(stand_in("setting").get("PTX"))
    """
    [first], [second], [third] = compiling(code).said
    assert first == second and first.startswith("unset") and third.startswith("set")


def test_key_is_the_contents_of_the_compiler(compiling, tmp_path):
    [[original]] = compiling("say(STAND_IN)", guarded=False).said
    copy = tmp_path / "libnvrtc.so.99"
    with open(original, "rb") as file:
        copy.write_bytes(file.read())
    first = compiling(WHO).said
    assert compiling(WHO, libraries={"stand_in": copy}).said == first
    copy.write_bytes(copy.read_bytes() + b"patched")
    assert compiling(WHO, libraries={"stand_in": copy}).said != first


@pytest.mark.parametrize(
    "compile",
    [
        "Nvrtc(NVRTC, '__device__ char t[] = __TIME__;').compile()",
        "Nvrtc(NVRTC, '#include \"dated.h\"').compile()",
        "Nvrtc(NVRTC, '__device__ char t[] = WHEN;').compile('-DWHEN=__DATE__')",
        "Nvrtc(NVRTC, CUDA).compile('--time=times.csv')",
        "stand_in('meet 0')",
    ],
)
def test_time_macros_and_written_files_bypass_the_cache(compiling, tmp_path, compile):
    (tmp_path / "dated.h").write_text("#define JOIN(a, b) a##b\n__device__ char t[] = JOIN(__DA, TE__);")
    (tmp_path / "meet 1").touch()
    assert compiling(f"say({compile}.status)").said == [[0]]
    assert entries(tmp_path) == []


def test_failures_are_not_cached(compiling, tmp_path):
    code = "say(JitLink(JITLINK, '-arch=sm_90').add(ptx_calling('absent')).complete().status, stand_in('exit').status)"
    assert 0 not in compiling(code).said[0]
    assert entries(tmp_path) == []


def test_damaged_entry_is_a_miss_and_is_replaced(compiling, tmp_path):
    first = compiling(WHO).said
    [entry] = entries(tmp_path)
    entry.write_bytes(entry.read_bytes()[:-1])
    second = compiling(WHO)
    assert second.said != first and second.stderr == ""
    assert compiling(WHO).said == second.said


def test_unwritable_cache_is_said_once(compiling, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    run = compiling("say(stand_in('a').status, stand_in('b').status)")
    assert run.said == [[0, 0]]
    assert run.stderr.count("not being cached") == 1
