"""tools/check_includes.py, which the lint runs."""

import shutil

import pytest
from check_includes import violations
from harness import SOURCE


@pytest.mark.parametrize(
    ("file", "include", "complaint"),
    [
        ("rules/memory.cpp", '"tracker/tracker.hpp"', None),
        ("rules/memory.cpp", '"cuda/driver.hpp"', "rules may not use cuda"),
        ("rules/memory.cpp", "<cuda/driver.hpp>", "rules may not use cuda"),
        ("tracker/blocks.cpp", '"../rules/check.hpp"', "tracker may not use rules"),
        ("runtime/launch.cpp", '"intercept/driver/call.hpp"', "runtime may not use intercept/driver"),
        ("clients/numba.cpp", '"intercept/guard/guard.hpp"', "clients may not use intercept/guard"),
        ("intercept/failures/faults.cpp", '"intercept/driver/call.hpp"', "may not use intercept/driver"),
        ("fresh/part.cpp", '"support/file.hpp"', "fresh has no rollcage_library"),
    ],
)
def test_an_include_is_held_to_the_plan(file, include, complaint, tmp_path):
    source = shutil.copytree(SOURCE / "src", tmp_path / "src")
    (source / file).parent.mkdir(exist_ok=True)
    (source / file).write_text(f"#include {include}\n")
    assert [complaint in line for line in violations(source)] == ([True] if complaint else [])
