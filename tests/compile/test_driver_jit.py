"""PTX given to the driver, on the test double. tests/gpu has the same with the real one, and what it computes."""

import pytest

DRIVER = "from compile.driver_client import *\n"
ON_THE_DOUBLE = "for how in 'cuLinkAddData', 'cuModuleLoad', 'cuModuleLoadDataEx', 'cuLibraryLoadData':\n"


def test_sound_ptx_starts_no_worker_and_leaves_no_evidence(compiling, tmp_path):
    run = compiling(DRIVER + ON_THE_DOUBLE + "  say(load(how, ptx(LONG_NAME))[0], helpers())")
    assert (run.said, run.stderr) == ([[0, []]] * 4, "")
    assert list((tmp_path / "cache/in-flight").iterdir()) == []


@pytest.mark.parametrize("isolated", [False, True])
def test_repaired_kernel_is_found_by_its_full_name(compiling, isolated):
    code = """
  loaded = load(how, ptx(LONG_NAME, path="d" * 20_000))[1]
  lookup = cuda.cuLibraryGetKernel if "Library" in how else cuda.cuModuleGetFunction
  found = ctypes.byref(ctypes.c_void_p())
  say([lookup(found, loaded, name.encode()) for name in (LONG_NAME, LONG_NAME + "x")], bool(helpers()))
"""
    run = compiling(DRIVER + ON_THE_DOUBLE + code, "--force-repair", *["--isolate-driver-jit"] * isolated)
    assert run.said == [[[0, 500], isolated]] * 4
    assert run.rules == ["repair[long-identifier]", "repair[long-path]"]


def test_suspect_ptx_crashes_a_worker_and_the_log_is_cut_to_its_buffer(compiling):
    code = """
options = Options(size=40)
say(link(ptx(), LONG_PATH_PTX, options=options)[0], options.logs(), options.errors.raw[39:41], link(ptx())[0])
"""
    run = compiling(DRIVER + code, "--no-repair", "--strict")
    assert run.rules == ["error[long-path]"]
    run = compiling(DRIVER + code, "--no-repair")
    assert run.said == [[218, [[0, ""], [39, "rollcage: error[compiler-crashed]: the "]], "\0?", 0]]
    assert run.rules == ["error[compiler-crashed]"]


def test_ptx_that_killed_one_run_is_evidence_and_is_isolated_in_the_next(compiling):
    code = DRIVER + "say(load('cuModuleLoadData', LONG_PATH_PTX)[0])"
    first = compiling(code, "--path-limit=1M", status=-11)
    assert first.rules == ["error[process-died]"]
    assert "d" * 20_000 in (first.folders[0] / "input-1.ptx").read_text()
    for _ in range(2):
        later = compiling(code, "--path-limit=1M")
        assert (later.said, later.rules) == ([[218]], ["error[compiler-crashed]"])


def test_ptx_in_a_fatbin_is_checked_if_the_driver_must_compile_it(compiling, tree):
    code = DRIVER + f"say(load('cuModuleLoadData', Path('{tree.build}/samples/lz4.fatbin').read_bytes())[0])"
    run = compiling(code, "--frame-limit=16K")
    assert (run.said, run.rules) == ([[0]], ["warning[huge-frame]"])
