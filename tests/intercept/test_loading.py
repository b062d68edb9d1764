"""The driver is guarded however it is loaded, and programs that are hard on the loader still start."""

import os
import shutil
import sys
import textwrap

import pytest
from harness import on_both, require

SMALL_STACK = """
    #include <pthread.h>
    void* work(void* nothing) { return nothing; }
    int main() {
      pthread_attr_t small; pthread_t thread;
      pthread_attr_init(&small); pthread_attr_setstacksize(&small, 32 << 10);
      return pthread_create(&thread, &small, work, 0) || pthread_join(thread, 0);
    }
"""
RUN_ARGUMENTS = "#include <unistd.h>\nint main(int count, char** words) { return count > 1 ? execv(words[1], words + 1) : 0; }"


@on_both
@pytest.mark.parametrize(
    "how", ["open", "global", "again", pytest.param("deep", marks=pytest.mark.unsanitized)]
)
def test_opened_by_name(driver, how, rollcage, tree):
    run = rollcage(tree.program("loading"), how)
    assert (run.stdout, run.rules) == ("400\n", ["handle-invalid"]), run


@on_both
@pytest.mark.unsanitized
def test_linked_with_no_plt_into_a_deeply_bound_plugin(driver, rollcage, tree):
    run = rollcage(tree.program("loading"), "plugin", tree.program("libplugin.so"))
    assert (run.stdout, run.rules) == ("400\n", ["handle-invalid"]), run


@pytest.mark.unsanitized
@pytest.mark.parametrize(("name", "is_users"), [("libcustom.so", True), ("libcublas.so.13", False)])
def test_a_library_is_nvidias_by_its_whole_name(name, is_users, rollcage, tree, tmp_path):
    plugin = shutil.copy(tree.program("libplugin.so"), tmp_path / name)
    (finding,) = rollcage(tree.program("loading"), "plugin", plugin).findings
    assert finding["at"]["native"][0].get("user", False) == is_users


def test_opened_by_another_name_and_path(rollcage, tree, tmp_path):
    copy = shutil.copy(tree.double, tmp_path / "a driver.bin")
    assert rollcage(tree.program("loading"), "open", copy).rules == ["handle-invalid"]


@on_both
def test_path_names_and_failures_are_the_librarys_own(driver, rollcage, bare, tree):
    expected = bare(tree.program("loading"), "inspect").stdout
    assert expected.splitlines()[0].endswith(" 1" if driver == "gpu" else " 0")
    assert rollcage(tree.program("loading"), "inspect").stdout == expected


def test_staged_tree_runs_where_it_is_copied(bare, tree, tmp_path):
    moved = shutil.copytree(tree.stage, tmp_path / "a new place")
    (tmp_path / "link").symlink_to(moved / "bin/rollcage")
    run = bare(tmp_path / "link", tree.program("loading"), "open")
    assert "loading.cpp:" in run.stderr, run


def test_without_the_guard_the_program_runs_and_is_told(bare, tree, tmp_path):
    moved = shutil.copytree(tree.stage, tmp_path / "stage")
    (moved / "lib/rollcage/librollcage-guard.so").unlink()
    run = bare(moved / "bin/rollcage", tree.program("scenarios"), "default_streams")
    assert run.stdout == "RESULT 0 no error\n"
    assert run.stderr.count("this process is not guarded") == 1


@pytest.mark.unsanitized
class TestBesideOtherGuests:
    def test_existing_auditor_and_preload_keep_working(self, build, rollcage, tree):
        say = "#include <unistd.h>\nstatic void say(const char* word) { write(1, word, 6); }\n"
        auditor = build(
            "audit.so",
            say + 'unsigned la_version(unsigned v) { say("audit\\n"); return v; }',
            "-shared",
            "-fPIC",
        )
        preload = build(
            "preload.so",
            say + '__attribute__((constructor)) static void f(void) { say("extra\\n"); }',
            "-shared",
            "-fPIC",
        )
        run = rollcage(tree.program("loading"), "open", env={"LD_AUDIT": auditor, "LD_PRELOAD": preload})
        assert run.stdout.splitlines()[-3:] == ["audit", "extra", "400"]
        assert run.rules == ["handle-invalid"]

    @pytest.fixture
    def with_jemalloc(self, bare):
        front = ["env", "LD_PRELOAD=libjemalloc.so.2"]
        require(not bare(*front, "true").stderr, "jemalloc")
        return front

    def test_jemalloc(self, with_jemalloc, rollcage, tree):
        run = rollcage(*with_jemalloc, tree.program("loading"), "open")
        assert (run.stdout, run.rules) == ("400\n", ["handle-invalid"]), run
        assert "LD_PRELOAD" not in run.stderr

    @pytest.mark.parametrize("sanitizer", ["address", "thread"])
    def test_sanitized_program_and_its_child_with_small_stacks(self, sanitizer, build, rollcage, bare):
        command = [
            build("parent", RUN_ARGUMENTS, f"-fsanitize={sanitizer}"),
            build("child", SMALL_STACK, "-pthread"),
        ]
        if bare(*command).returncode != 0:
            pytest.skip("this sanitizer does not run on this kernel")
        run = rollcage(*command)
        assert (run.returncode, run.stderr) == (0, "")

    def test_restart_keeps_the_name_arguments_and_tunables(self, with_jemalloc, rollcage, bare, tmp_path):
        script = tmp_path / "my-script"
        script.write_text(
            '#!/bin/sh\ncat /proc/$$/comm; printf "[%s]" "$0" "$@"; env | grep ^GLIBC_TUNABLES\n'
        )
        script.chmod(0o755)
        command = [*with_jemalloc, "GLIBC_TUNABLES=glibc.malloc.perturb=0", script, "", "a b"]
        assert rollcage(*command).stdout == bare(*command).stdout

    def test_many_libraries_with_thread_storage(self, build, rollcage, tmp_path):
        one = build(
            "one.so", "static __thread int kept; int touch(void) { return ++kept; }", "-shared", "-fPIC"
        )
        copies = [shutil.copy(one, tmp_path / f"lib{number}.so") for number in range(120)]
        program = textwrap.dedent("""
            import ctypes, sys, threading
            libraries = [ctypes.CDLL(path) for path in sys.argv[1:]]
            touch = lambda: print(sum(library.touch() for library in libraries))
            touch(); thread = threading.Thread(target=touch); thread.start(); thread.join()
        """)
        preload = "LD_PRELOAD=" + os.pathsep.join(map(str, copies[:40]))
        run = rollcage("env", preload, sys.executable, "-c", program, *copies)
        assert (run.returncode, run.stdout) == (0, "120\n120\n"), run
