"""Holds the hooks against NVIDIA's headers: whatever can carry a handle or host memory is checked, or excused."""

import functools
import json
import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from compile.running import cuda_root
from generate_hooks import HANDLE_KINDS, preprocess, read_functions
from harness import SOURCE

HERE = Path(__file__).parent
UNREADABLE = 0x1230


@functools.cache
def driver_header():
    return preprocess("g++", str(SOURCE / "build/driver-headers/nvidia/cu13/include"))


def risky_structures(header):
    """Those that hold a tracked handle or an untyped pointer, at any depth."""
    bodies = {}
    for start in re.finditer(r"typedef\s+(?:struct|union)\s*\w*\s*\{", header):
        end, depth = start.end(), 1
        while depth:
            depth += {"{": 1, "}": -1}.get(header[end], 0)
            end += 1
        bodies[re.match(r"\s*(\w+)", header[end : end + 200])[1]] = header[start.end() : end]
    bodies.update({alias: name for name, alias in re.findall(r"typedef\s+(\w+)\s+(\w+)\s*;", header)})
    risky = {*HANDLE_KINDS, *(name for name, body in bodies.items() if re.search(r"void\s*\*", body))}
    while more := {name for name, body in bodies.items() if risky & set(re.findall(r"\w+", body))} - risky:
        risky |= more
    return risky - set(HANDLE_KINDS)


def risky_parameters():
    pointees = risky_structures(driver_header()) | {"void", "char"}
    for function in read_functions(driver_header()):
        for parameter in function.parameters:
            pointer = parameter.type.removeprefix("const ")
            unified = function.base_name.startswith("cuMemcpy") and parameter.name in (
                "dst",
                "src",
                "dsts",
                "srcs",
            )
            to_memory = pointer.endswith("*") and pointer[:-1] in pointees
            if parameter.type in HANDLE_KINDS or (
                (unified or to_memory) and not function.has_32_bit_pointers
            ):
                yield function, parameter


def arguments_with_one_bad(function, bad):
    def value(parameter):
        if parameter is bad:
            return UNREADABLE
        if parameter.type.endswith("*") or parameter.type == "CUdeviceptr":
            return None
        return 0 if parameter.type in HANDLE_KINDS else 1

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
    assert len(cases) > 500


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
