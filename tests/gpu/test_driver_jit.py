"""PTX given to a real driver: repairs, isolation and evidence."""

import pytest

pytestmark = pytest.mark.gpu

DRIVER = "from compile.driver_client import *\n"


@pytest.mark.parametrize("isolation", [[], ["--isolate-driver-jit"]])
def test_repaired_kernels_are_found_by_their_names_and_compute(compiling, isolation):
    code = """
module = ptx(LONG_NAME, path="d" * 20_000, before=f".visible .global .u64 {LONG_NAME}_v;")
for how in LOADERS:
    status, loaded = load(how, module)
    say(status, computed_by(function(how, loaded, LONG_NAME)[1]), variable(how, loaded, LONG_NAME + "_v"),
        function(how, loaded, LONG_NAME + "x")[0])
status, cubin = link(ptx_calling(LONG_NAME), ptx_defining(LONG_NAME))
say(computed_by(function("", load("cuModuleLoadData", cubin)[1], "k")[1]), b"n" * 200 in cubin)
"""
    run = compiling(DRIVER + code, "--force-repair", *isolation)
    assert run.said == [[0, 42, [0, 8], 500]] * 7 + [[43, False]]
    assert sorted(run.rules) == ["repair[long-identifier]", "repair[long-path]"]


def test_ptx_that_kills_the_driver_leaves_the_process_alive(compiling):
    assert compiling(DRIVER + "link(LONG_PATH_PTX)", guarded=False, status=None).status < 0
    code = """
for how in LOADERS:
    options = Options()
    say(load(how, LONG_PATH_PTX, options)[0], b"compiler-crashed" in options.logs()[1][1])
say(computed_by(function("", load("cuModuleLoadData", ptx())[1], "k")[1]))
"""
    run = compiling(DRIVER + code, "--no-repair")
    has_log = [True, True, False, False, True, True, True]
    assert run.said == [[218, logged] for logged in has_log] + [[42]]
    assert set(run.rules) == {"error[compiler-crashed]"}


def test_ptx_that_killed_one_run_is_evidence_and_is_isolated_in_the_next(compiling, rollcage):
    code = DRIVER + "say(link(LONG_PATH_PTX)[0])"
    first = compiling(code, "--path-limit=1M", status=None)
    assert first.rules == ["error[process-died]"]
    assert "d" * 20_000 in (first.folders[0] / "input-1.ptx").read_text()
    assert rollcage("replay", first.folders[0], "--runs=1").returncode == 1
    second = compiling(code, "--path-limit=1M")
    assert (second.said, second.rules) == ([[218]], ["error[compiler-crashed]"])
    assert rollcage("replay", second.folders[0], "--runs=1").returncode == 1


# Each in a process of its own: after one failed compile, the driver gives later failures another code.
@pytest.mark.parametrize("size", [4000, 20])
@pytest.mark.parametrize(
    ("modules", "error"),
    [
        ("ptx_calling('f'), ptx_defining('f')", ""),
        ("ptx(value='nonsense;'),", "ptxas"),
        ("ptx_calling('absent'),", "error"),
    ],
)
def test_links_loads_and_logs_are_the_same_bare_guarded_and_isolated(compiling, modules, error, size):
    code = f"""
modules, options = ({modules}), Options({size})
say(*link(*modules, options=options), options.logs())
options = Options({size})
say(load("cuModuleLoadDataEx", modules[-1], options)[0], options.logs())
"""
    bare = compiling(DRIVER + code, guarded=False)
    assert bare.said[0][2][1][1][:5] == error
    for options in [], ["--isolate-driver-jit"]:
        run = compiling(DRIVER + code, *options)
        assert (run.said, run.rules) == (bare.said, [])


RECORD_KERNELS = """
import numba_shim.sitecustomize
import numpy as np
from numba import cuda

record = np.dtype([("body", np.uint32, (133_000_000 // 4,))], align=True)
source = cuda.device_array(133_000_000 // 4, np.uint32)

@cuda.jit(device=True)
def ignore(reference):
    pass

@cuda.jit
def view(source):
    ignore(source.view(record)[0])
    cuda.cg.this_grid().sync()

@cuda.jit
def copy(source, target):
    target.view(record)[0] = source.view(record)[0]
"""


def test_numba_record_is_free_to_view_and_warned_of_when_copied(compiling):
    pytest.importorskip("numba.cuda")
    viewed = compiling(RECORD_KERNELS + "view[8, 32](source); cuda.synchronize()", "--strict")
    assert viewed.rules == []
    copy = RECORD_KERNELS + "copy.specialize(source, source)"
    assert compiling(copy).rules == ["warning[huge-copy]"]
    refused = compiling(copy, "--strict", status=1)
    assert refused.rules == ["error[huge-copy]"]
