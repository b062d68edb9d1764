"""`rollcage explain` with CUDA's errors."""

import ctypes
import re

import pytest
from compile.running import cuda_root
from harness import SOURCE


@pytest.mark.parametrize(
    ("words", "number"),
    [
        (["CUDA_ERROR_ILLEGAL_ADDRESS"], 700),
        (["cudaErrorIllegalAddress"], 700),
        (["cudaerrorassert"], 710),
        (["700"], 700),
        (["illegal", "memory", "access"], 700),
        (["RuntimeError: CUDA error: device-side assert triggered"], 710),
        (["CUDADriverError: [1] CUDA_ERROR_INVALID_VALUE: out of memory"], 1),
        (["operation not permitted"], 800),
        (["operation not permitted when stream is capturing"], 900),
        (["cudaErrorInvalidDeviceFunction"], 98),
    ],
)
def test_an_error_is_found(words, number, rollcage):
    run = rollcage("explain", *words)
    assert run.returncode == 0 and f" ({number}): " in run.stdout.splitlines()[0], run


@pytest.mark.parametrize(
    "text", ["CUDA_ERROR_ILLEGAL", "cudaErrorAssertion", "7000", "was encountered", "memory", " "]
)
def test_a_near_miss_is_not_guessed(text, rollcage):
    run = rollcage("explain", text)
    assert (run.returncode, run.stdout) == (2, "") and "no common CUDA error" in run.stderr


def test_it_says_whether_the_context_is_lost_and_names_the_rules(rollcage):
    fault, mistake = (" ".join(rollcage("explain", number).stdout.split()) for number in (700, 400))
    assert "The context is lost" in fault and "device-fault error" in fault
    assert "The context is lost" not in mistake and "stream-destroyed error" in mistake


def test_every_entry_agrees_with_nvidias_and_with_the_catalogue(rollcage):
    toolkit = cuda_root()
    library = next(toolkit.glob("lib*/libcudart.so.13*"), None)
    if not library:
        pytest.skip("no CUDA 13 runtime")
    runtime = ctypes.CDLL(str(library))
    runtime.cudaGetErrorName.restype = runtime.cudaGetErrorString.restype = ctypes.c_char_p
    header = (toolkit / "include/cuda.h").read_text()
    table = (SOURCE / "src/findings/cuda_errors.cpp").read_text()
    entries = re.findall(r'\{(\d+),\s+"(\w*)",\s+"(\w+)",\s+(?:"[^"]*"\s*)+,((?:\s*"[^"]*")+),', table)
    assert len(entries) == len(rollcage("completion", "--", "explain", "cudaError").stdout.split())
    for number, driver_name, runtime_name, rules in entries:
        assert runtime.cudaGetErrorName(int(number)).decode() == runtime_name
        assert not driver_name or re.search(rf"{driver_name} += {number}\b", header)
        text = rollcage("explain", runtime.cudaGetErrorString(int(number)).decode()).stdout
        assert f"{runtime_name} ({number})" in text
        assert re.findall(r"^  (\S+)", text, re.MULTILINE) == re.findall(r"[\w-]+", rules)
