"""Real NCCL under torchrun, with one supervisor and with one for each of two hosts."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest
from harness import Run, lines_marked, lines_named

PROGRAM = Path(__file__).with_name("clients") / "ranks.py"
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not find_spec("torch"), reason="no PyTorch")]


@pytest.fixture(params=[1, 2], ids=["one-host", "two-hosts"])
def torchrun(request, rollcage):
    def run(name, *options):
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        launcher = [
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--master-addr=127.0.0.1",
            f"--master-port={port}",
        ]
        launcher += [f"--nnodes={request.param}", f"--nproc-per-node={2 // request.param}"]

        def on_host(number):
            return rollcage(*options, *launcher, f"--node-rank={number}", PROGRAM, name)

        first, *others = ThreadPoolExecutor(2).map(on_host, range(request.param))
        for other in others:
            first = Run(
                first.returncode or other.returncode,
                first.stdout + other.stdout,
                first.stderr + other.stderr,
                first.folder,
            )
        print(first)
        assert first.returncode == 0
        return first

    return run


@pytest.mark.parametrize("options", [[], ["--guard-memory"]], ids=["plain", "guarded"])
def test_healthy_job_has_no_finding(options, torchrun):
    run = torchrun("is_healthy", *options)
    assert run.rules == [] and run.stdout.count("RESULT 16384.0") == 2


def test_slow_rank_is_the_culprit_of_one_warning(torchrun):
    (finding,) = torchrun("is_slow", "--hang-after=3").findings
    assert (finding["rule"], finding["severity"], finding["culprit"]["rank"]) == (
        "rank-missing",
        "warning",
        1,
    )
    assert lines_marked(PROGRAM, "def is_slow", "CULPRIT") <= lines_named(finding["culprit"], PROGRAM)
    assert lines_marked(PROGRAM, "def is_slow", "NAMED") <= lines_named(finding, PROGRAM)


def test_mismatch_with_which_nccl_goes_on(torchrun):
    (finding,) = torchrun("has_another_reduction").findings
    assert finding["rule"] == "collective-mismatch" and "differ in the reduction" in finding["message"]
    assert lines_marked(PROGRAM, "def has_another_reduction", "NAMED") <= lines_named(finding, PROGRAM)
