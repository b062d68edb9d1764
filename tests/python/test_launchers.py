"""Many processes, with Rollcage outside or inside their launcher."""

import importlib.util
import os
import shutil
import socket
import sys

import pytest
from python.programs import IMPORTS, ON_BOTH, TOOLCHAINS, write

SECOND_RANK_FAILS = """
    import os
    wait(live_stream())
    if os.environ.get("RANK", os.environ.get("OMPI_COMM_WORLD_RANK")) == "1":
        copy_to_nowhere()
"""


def assert_names_rank_1(run):
    (finding,) = [finding for finding in run.findings if finding["severity"] == "error"]
    assert (finding["rule"], finding["process"]["rank"]) == ("host-range-invalid", 1), run
    assert finding["process"]["host"] == socket.gethostname()
    assert "rank       1\n" in run.stderr, run


@pytest.mark.parametrize(
    ("variables", "rank"),
    [
        ({"RANK": 3, "WORLD_SIZE": 4, "SLURM_PROCID": 1, "SLURM_STEP_ID": 0}, 3),
        ({"OMPI_COMM_WORLD_RANK": 0}, 0),
        ({"PMI_RANK": 12}, 12),
        ({"SLURM_PROCID": 5, "SLURM_STEP_ID": 0}, 5),
        ({"RANK": 3}, None),
        ({"RANK": "3rd", "WORLD_SIZE": 4}, None),
    ],
)
def test_rank_of_a_finding_and_of_a_post_mortem(variables, rank, rollcage, tmp_path):
    script = write(tmp_path, "import os; cuda.cuStreamQuery(dead_stream()); os.abort()")
    # Set inside, where the supervisor cannot see them.
    settings = [f"{name}={value}" for name, value in variables.items()]
    run = rollcage("env", *settings, sys.executable, script, env=IMPORTS)
    assert run.rules == ["stream-destroyed", "process-died"], run
    assert [finding["process"].get("rank") for finding in run.findings] == [rank, rank]


@ON_BOTH
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_that_fail_together_each_get_an_incident(method, where, rollcage, tmp_path):
    code = f"""
        import multiprocessing, os
        def work(rank, barrier):
            os.environ.update(RANK=str(rank), WORLD_SIZE="3")
            start()
            barrier.wait()
            copy_to_nowhere()
        if __name__ == "__main__":
            processes = multiprocessing.get_context("{method}")
            barrier = processes.Barrier(3)
            workers = [processes.Process(target=work, args=(rank, barrier)) for rank in range(3)]
            for worker in workers: worker.start()
            for worker in workers: worker.join()
            print([worker.exitcode for worker in workers])
    """
    run = rollcage(sys.executable, write(tmp_path, code), env=IMPORTS)
    assert (run.stdout, run.rules) == ("[1, 1, 1]\n", ["host-range-invalid"] * 3), run
    assert sorted(finding["process"]["rank"] for finding in run.findings) == [0, 1, 2]


@pytest.mark.parametrize("inside", [False, True], ids=["outside", "inside"])
def test_mpirun(inside, bare, tree, tmp_path):
    mpirun = shutil.which("mpirun", path=TOOLCHAINS / "openmpi/bin")
    if not mpirun or tree.sanitized:
        pytest.skip("`make test-clients` installs mpirun")
    launcher = [mpirun, "--oversubscribe", *["--allow-run-as-root"] * (os.getuid() == 0), "-n", 2]
    front = [*launcher, tree.rollcage] if inside else [tree.rollcage, *launcher]
    assert_names_rank_1(bare(*front, sys.executable, write(tmp_path, SECOND_RANK_FAILS), env=IMPORTS))


@pytest.mark.gpu
@pytest.mark.parametrize("inside", [False, True], ids=["outside", "inside"])
def test_torchrun(inside, bare, tree, tmp_path):
    if not importlib.util.find_spec("torch"):
        pytest.skip("torch is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    front = (
        [*launcher, "--no-python", tree.rollcage, sys.executable] if inside else [tree.rollcage, *launcher]
    )
    assert_names_rank_1(bare(*front, write(tmp_path, SECOND_RANK_FAILS), env=IMPORTS))
