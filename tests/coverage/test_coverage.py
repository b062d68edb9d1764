"""Holds the hooks against NVIDIA's headers: every handle and pointer is checked, or excused."""

import functools
import json
import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from compile.running import cuda_root
from generate_hooks import CALLBACK_TYPES, HANDLE_KINDS, preprocess, read_functions
from harness import SOURCE

HERE = Path(__file__).parent
UNREADABLE = 0x1230


@functools.cache
def driver_header():
    return preprocess("g++", str(SOURCE / "build/driver-headers/nvidia/cu13/include"))


def risky_parameters():
    for function in read_functions(driver_header()):
        for parameter in function.parameters:
            unified = function.base_name.startswith("cuMemcpy") and parameter.name in ("dst", "src")
            is_pointer = unified or "*" in parameter.type or CALLBACK_TYPES.fullmatch(parameter.type)
            if parameter.type in HANDLE_KINDS or (is_pointer and not function.has_32_bit_pointers):
                yield function, parameter


def arguments_with_one_bad(function, bad):
    def value(parameter):
        if parameter is bad:
            return UNREADABLE
        if parameter.type.endswith("*") and re.match("num[A-Z]|nbGroups|size|count", parameter.name):
            return [1]
        if parameter.type.endswith("*") or parameter.type == "CUdeviceptr":
            return []
        if parameter.type in HANDLE_KINDS or CALLBACK_TYPES.fullmatch(parameter.type):
            return 0
        return 3 if parameter.name == "tensorRank" else 1

    return [value(parameter) for parameter in function.parameters]


def excuses():
    lines = (HERE / "excuses.txt").read_text().splitlines()
    return [pattern for line in lines if line.startswith(" ") for pattern in line.split()]


def test_every_handle_and_host_range_is_checked_or_excused(rollcage, bare, tree):
    cases = list(risky_parameters())
    calls = json.dumps([(function.name, arguments_with_one_bad(function, bad)) for function, bad in cases])
    options = {"input": calls, "env": {"LD_LIBRARY_PATH": tree.build / "tests/stub"}}
    assert all(json.loads(bare(sys.executable, HERE / "sweep.py", **options).stdout))

    run = rollcage(sys.executable, HERE / "sweep.py", **options)
    assert run.returncode == 0, run
    reached = json.loads(run.stdout)
    unchecked = {f"{f.base_name}:{bad.name}" for (f, bad), through in zip(cases, reached) if through}
    print(f"{len(cases)} parameters, {reached.count(False)} checked")
    assert sorted(name for name in unchecked if not any(fnmatchcase(name, p) for p in excuses())) == []
    assert [p for p in excuses() if not any(fnmatchcase(name, p) for name in unchecked)] == []
    assert len(cases) > 1200


@pytest.mark.parametrize(
    ("header", "handle", "create"),
    [
        ("nvvm.h", "nvvmProgram", "Nvvm(NVVM)"),
        ("nvrtc.h", "nvrtcProgram", "Nvrtc(NVRTC, '')"),
        ("nvJitLink.h", "nvJitLinkHandle", "JitLink(JITLINK, '-arch=sm_90')"),
    ],
)
def test_every_compiler_function_with_a_handle_is_known(header, handle, create, compiling):
    text = next(cuda_root().glob(f"**/include/{header}")).read_text()
    prefix = header.removesuffix(".h")
    names = sorted(set(re.findall(rf"\b{prefix}([A-Za-z]+)\s*\(\s*(?:const\s+)?{handle}\s+\w", text)))
    assert len(names) >= 8
    first = "ctypes.create_string_buffer(64) if name.startswith('Get') else None"
    run = compiling(f"say(*({create}.call(name, {first}, None, None, None) for name in {names}))")
    assert len(run.said[0]) == len(names)
    assert "is newer than" not in run.stderr
