"""Every command that the manual shows with its output gives that output, in a copy of examples/."""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from docs.matching import first_mismatch
from docs.pages import MANUAL, transcripts, untested_commands
from docs.shell import Shell
from gpu.conftest import one_at_a_time  # noqa: F401 (fixture)
from harness import SOURCE

pytestmark = pytest.mark.unsanitized

TRANSCRIPTS = [
    pytest.param(each, id=f"{page.name}:{each.line}", marks=[pytest.mark.gpu] * each.needs_gpu)
    for page in MANUAL
    for each in transcripts(page.read_text())
]


def readers_environment(tree, cache, needs_gpu):
    """As after `pip install`, on a machine with a CUDA toolkit."""
    toolkit = subprocess.check_output(SOURCE / "tools/find-cuda.sh", text=True).strip()
    with socket.create_server(("127.0.0.1", 0)) as server:
        free_port = server.getsockname()[1]
    folders = [tree.stage / "bin", Path(sys.executable).parent, f"{toolkit}/bin", os.environ["PATH"]]
    inherited = tree.environment(double=False)
    variables = {
        **{name: value for name, value in inherited.items() if not name.startswith("PYTEST_")},
        "PATH": ":".join(map(str, folders)),
        "PYTHONPATH": str(tree.stage / "share/rollcage/python"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": "rollcage._pytest_plugin",
        "ROLLCAGE_CACHE_DIR": str(cache / "rollcage"),
        # Their kernels hold the path of the source that they were first compiled from.
        "CUPY_CACHE_DIR": str(cache / "cupy"),
        "TRITON_CACHE_DIR": str(cache / "triton"),
        "PET_MASTER_PORT": str(free_port),  # torchrun's, so that jobs can run side by side
    }
    if not needs_gpu:  # the frameworks bring their own libraries
        variables["LD_LIBRARY_PATH"] = f"{toolkit}/lib64:{toolkit}/lib"
    return variables


def mismatches_in(transcript, tree, place):
    """Each step that prints something else than is shown: the difference, and its whole output."""
    folder = shutil.copytree(SOURCE / "examples", place / "examples")
    with Shell(folder, readers_environment(tree, place / "cache", transcript.needs_gpu)) as shell:
        outputs = [(step, shell.run(step)) for step in transcript.steps]
    return "".join(
        f"{mismatch}\n$ {step.command}\n{output}\n"
        for step, output in outputs
        if (mismatch := first_mismatch(step.shown, output))
    )


@pytest.mark.parametrize("transcript", TRANSCRIPTS)
def test_a_transcript_is_what_its_commands_print(transcript, tree, tmp_path, request):
    if any(
        "--locate-faults" in step.command or "--kernel-timeout" in step.command for step in transcript.steps
    ):
        request.getfixturevalue("one_at_a_time")
    mismatches = mismatches_in(transcript, tree, tmp_path / "first")
    # A compiler that overruns its heap aborts once in a hundred runs or so, where the others segfault.
    if not transcript.needs_gpu and re.search(r"Aborted|SIGABRT|error code -6", mismatches):
        mismatches = mismatches_in(transcript, tree, tmp_path / "second")
    if mismatches:
        pytest.fail(mismatches, pytrace=False)


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_no_command_is_shown_outside_a_transcript(page):
    assert untested_commands(page.read_text()) == []
