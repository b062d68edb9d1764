"""The defects of old compilers, with the real ones. Run with `make test-old-toolchains`."""

import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TOOLCHAINS = HERE.parents[1] / "build/toolchains"
CUDA_10, CUDA_12_2, CUDA_12_4 = (TOOLCHAINS / name for name in ("numba-0.49", "numba-0.59", "cuda-12.4"))
OLD = {
    "nvvm": CUDA_10 / "lib/libnvvm.so",
    "nvrtc": CUDA_10 / "lib/libnvrtc.so",
    "jitlink": CUDA_12_4 / "lib/libnvJitLink.so.12",
}

pytestmark = pytest.mark.skipif(not CUDA_12_2.exists(), reason="`make test-old-toolchains` installs them")


def memory_intrinsic(name, second):
    arguments = f"'i8* align 4 %p', '{second}', 'i64 32', 'i1 false'"
    return f"Nvvm(NVVM, intrinsic('llvm.{name}.i64', {arguments}, old=True)).compile('-arch=compute_70')"


@pytest.mark.parametrize(
    ("compile", "rule"),
    [
        ("JitLink(JITLINK, '-arch=sm_89', abi='12_4').add(ptx(LONG_NAME)).complete()", "long-identifier"),
        (memory_intrinsic("memset.p0i8", "i8 0"), "newer-intrinsic"),
        (memory_intrinsic("memcpy.p0i8.p0i8", "i8* align 2 %q"), "newer-intrinsic"),
        (memory_intrinsic("memmove.p0i8.p0i8", "i8* %q"), "newer-intrinsic"),
    ],
)
def test_crashes_bare_fails_unrepaired_and_compiles_repaired(compiling, compile, rule):
    code = f"say({compile}.status)"
    # What it reads past the end of a block decides whether it crashes.
    assert any(compiling(code, guarded=False, status=None, libraries=OLD).status < 0 for _ in range(10))
    unrepaired = compiling(code, "--no-repair", libraries=OLD)
    assert unrepaired.said != [[0]] and unrepaired.rules in (["error[compiler-crashed]"], [f"error[{rule}]"])
    repaired = compiling(code, libraries=OLD)
    assert (repaired.said, repaired.rules) == ([[0]], [f"repair[{rule}]"])


def test_two_versions_in_one_process_each_give_their_own_results(compiling):
    code = f"""
        ctypes.CDLL("{CUDA_10}/lib/libnvrtc-builtins.so")
        for nvvm, nvrtc, jitlink in {[str(path) for path in OLD.values()]}, (NVVM, NVRTC, JITLINK):
            say(Nvvm(nvvm, ir(old=nvvm != NVVM)).compile().everything(), Nvrtc(nvrtc, CUDA).compile().log(),
                Nvrtc(nvrtc, CUDA).compile().get("PTX"),
                JitLink(jitlink, "-arch=sm_80").add(ptx()).complete().everything())
    """
    bare = compiling(code, guarded=False, env={"LD_LIBRARY_PATH": f"{CUDA_10}/lib"})
    assert "release 10.2" in bare.said[0][2] and "release 13.0" in bare.said[1][2]
    for _ in range(2):
        run = compiling(code, env={"LD_LIBRARY_PATH": f"{CUDA_10}/lib"})
        assert (run.said, run.stderr) == (bare.said, "")


def test_numba_0_49_copies_rows_50_times_of_50(compiling):
    code = f"os.execv('{CUDA_10}/bin/python', ['{CUDA_10}/bin/python', '{HERE}/numba_copy_rows.py', '50'])"
    toolkit = {"CUDA_HOME": str(CUDA_10), "CONDA_PREFIX": str(CUDA_10)}
    assert compiling(code, guarded=False, status=None, env=toolkit).status == -11
    run = compiling(code, "--no-cache", env=toolkit)
    assert (run.stdout.split(), run.rules) == (["True"] * 50, ["repair[newer-intrinsic]"])


def test_ptx_of_a_wide_numba_record_links_under_12_4(compiling, tmp_path):
    command = [CUDA_12_2 / "bin/python", HERE / "numba_wide_record.py"]
    (tmp_path / "wide.ptx").write_bytes(subprocess.check_output(command, env={"CUDA_HOME": str(CUDA_12_2)}))
    code = "say(JitLink(JITLINK, '-arch=sm_86').add_file('wide.ptx').complete().status)"
    assert compiling(code, guarded=False, status=None, libraries=OLD).said != [[0]]
    run = compiling(code, libraries=OLD)
    assert (run.said, run.rules) == ([[0]], ["repair[long-identifier]"])
