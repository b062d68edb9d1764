"""Healthy runs do not fill the folder of incidents."""

import json
import shutil
import subprocess
import sys

import pytest
from python.programs import IMPORTS, write

# Each run of `launch` is warned of.
WARNED = """
start()
module, kernel, value = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64()
ptx = b".version 8.0 .target sm_75 .entry k(.param .u64 p) { ld.param.u64 a, [p]; st.u8 [a], 0; }"
check(cuda.cuModuleLoadData(ctypes.byref(module), ptx))
check(cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"k"))
value.value = ctypes.addressof(value)
launch = "cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, ctypes.byref(value), None)\\n"
"""


def test_warning_is_stored_once_and_an_error_each_time(rollcage, tree):
    for name in "freed_argument", "freed_twice", "host_argument":
        run = rollcage("sh", "-c", f'"$0" {name} & "$0" {name}; wait; "$0" {name}', tree.program("scenarios"))
        assert run.stderr.count("  incident   rollcage-reports/") == 3
    assert [(finding["rule"], finding["count"]) for finding in run.findings] == [
        ("argument-freed", 3),
        *[("device-memory-freed", 1)] * 3,
        ("argument-host-memory", 3),
    ]


def test_warning_at_another_line_or_rank_is_no_repeat(rollcage, tree):
    rollcage(tree.program("scenarios"), "freed_argument")
    rollcage(tree.program("scenarios"), "freed_argument", env={"RANK": 1, "WORLD_SIZE": 2})
    run = rollcage(tree.program("scenarios"), "freed_argument_in_a_record")
    assert [finding["count"] for finding in run.findings] == [1, 1, 1]


def test_folder_that_is_full_of_warnings_still_takes_an_error(rollcage, tree, tmp_path):
    (first,) = rollcage(tree.program("scenarios"), "freed_argument").incidents
    for number in range(1999):
        (folder := first.with_name(f"20260101-000000-{number}-argument-freed")).mkdir()
        shutil.copy(first / "finding.json", folder)
    assert "is full" in rollcage(tree.program("scenarios"), "host_argument").stderr
    assert "is full" not in rollcage(tree.program("scenarios"), "freed_twice").stderr
    assert len(list(tmp_path.glob("rollcage-reports/*-device-memory-freed"))) == 1


@pytest.mark.parametrize(("removed", "counts"), [(True, [2]), (False, [1, 1])])
def test_copy_in_a_new_folder_is_a_repeat_once_the_old_one_is_gone(removed, counts, rollcage, tmp_path):
    for folder in tmp_path / "job-1", tmp_path / "job-2":
        folder.mkdir()
        run = rollcage(sys.executable, write(folder, WARNED + "exec(launch)"), env=IMPORTS)
        if removed:
            shutil.rmtree(folder)
    assert [finding["count"] for finding in run.findings] == counts, run


@pytest.mark.unsanitized  # a hundred incidents take minutes there
def test_warnings_of_one_process_do_not_crowd_out_its_error(rollcage, tmp_path):
    program = WARNED + 'exec(compile(launch * 105, "many.py", "exec"))\ncuda.cuStreamQuery(dead_stream())'
    run = rollcage(sys.executable, write(tmp_path, program), env=IMPORTS)
    assert run.rules == ["argument-host-memory"] * 100 + ["stream-destroyed"], run


def test_git_passes_over_incidents_but_not_the_users_files(rollcage, tree, tmp_path):
    def untracked():
        return subprocess.check_output(
            ["git", "ls-files", "-o", "--exclude-standard"], cwd=tmp_path, text=True
        )

    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    assert rollcage(tree.program("scenarios"), "freed_twice").rules and untracked() == ""
    (tmp_path / "rollcage-reports/notes.json").write_text(json.dumps("mine"))
    assert untracked() == "rollcage-reports/notes.json\n"
    rollcage("--out=.", tree.program("scenarios"), "freed_twice")
    assert not (tmp_path / ".gitignore").exists()


@pytest.mark.parametrize(("held", "hidden"), [(".DS_Store", True), (".gitignore", False), (".git", False)])
def test_folder_that_holds_something_else(held, hidden, rollcage, tree, tmp_path):
    out = tmp_path / "rollcage-reports"
    out.mkdir()
    (out / held).write_text("mine")
    assert rollcage(tree.program("scenarios"), "freed_twice").rules
    assert (out / held).read_text() == "mine"
    assert any(path.read_text() != "mine" for path in out.glob(".gitignore")) == hidden
