"""The examples, the installed package, and what the library exports."""

import re
import shutil

import pytest
from harness import SOURCE


def example(tree, name):
    return tree.build / "examples/library" / name


def counts(rollcage):
    return [
        int(number) for number in re.findall(r"(?:hits|misses)\s+(\d+)", rollcage("cache", "stats").stdout)
    ]


def test_compile_needs_no_gpu_and_is_cached(bare, rollcage, tree, toolkit):
    runs = [bare(example(tree, "compile"), "sm_80", env=toolkit) for _ in range(2)]
    assert [run.returncode for run in runs] == [0, 0], runs
    assert "a cubin of" in runs[0].stdout and runs[0].stdout == runs[1].stdout
    assert counts(rollcage) == [1, 1]


@pytest.mark.parametrize("driver", ["double", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_deadline(rollcage, tree):
    run = rollcage(example(tree, "deadline"))
    assert (run.returncode, run.stderr, run.rules) == (0, "", []), run
    assert "error[deadline-passed]: kernel spin" in run.stdout and "finished after all" in run.stdout


@pytest.mark.unsanitized
def test_records_compile(bare, tree, toolkit):
    run = bare(example(tree, "records"), "sm_90", env=toolkit)
    assert run.returncode == 0 and "2000 fields, 8 deep" in run.stdout, run


def assert_records_checked(run):
    assert run.returncode == 0 and "0 wrong" in run.stdout, run
    assert "error[parameter-limit]" in run.stdout


@pytest.mark.gpu
@pytest.mark.parametrize("options", [[], ["--strict"]])
def test_records_under_rollcage(options, rollcage, tree, toolkit):
    run = rollcage(*options, example(tree, "records"), env=toolkit)
    assert_records_checked(run)
    assert (run.stderr, run.rules) == ("", [])


@pytest.mark.gpu
@pytest.mark.unsanitized
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="no compute-sanitizer")
def test_records_under_compute_sanitizer(bare, tree, toolkit):
    options = ["--leak-check=full", "--track-stream-ordered-races=all", "--error-exitcode=9"]
    run = bare("compute-sanitizer", *options, example(tree, "records"), env=toolkit)
    assert_records_checked(run)
    assert "ERROR SUMMARY: 0 errors" in run.stdout


@pytest.mark.unsanitized
def test_a_project_elsewhere_builds_against_a_moved_installation(bare, tree, toolkit, tmp_path):
    prefix = shutil.copytree(tree.stage, tmp_path / "an installation", symlinks=True)
    shutil.copytree(SOURCE / "examples/library", tmp_path / "project")
    for command in (
        ["cmake", "-GNinja", "-S", "project", "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["cmake", "--build", "built", "--target", "compile"],
    ):
        run = bare(*command)
        assert run.returncode == 0, run
    assert str(prefix) in bare("ldd", "built/compile").stdout
    run = bare("built/compile", "sm_80", env=toolkit)
    # Without its worker the library would say so on stderr.
    assert (run.returncode, run.stderr) == (0, "") and "a cubin of" in run.stdout, run


@pytest.mark.unsanitized
def test_only_the_public_names_are_exported(bare, tree):
    names = bare(
        "nm", "-DCj", "--defined-only", tree.stage / "lib/librollcage-runtime.so"
    ).stdout.splitlines()
    public = re.compile(r"(\w+( name)? for )?rollcage::runtime::(detail::Range|[A-Z]\w+)\b")
    assert names and [name for name in names if not public.match(name)] == []
