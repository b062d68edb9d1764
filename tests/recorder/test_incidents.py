import stat
import sys

from harness import read_json

STORM = """
import ctypes
cuda = ctypes.CDLL("libcuda.so.1"); cuda.cuInit(0)
print({eval("\\n" * line + "cuda.cuStreamQuery(0x1234)") for line in range(120)})
"""


def test_incident_is_private_and_holds_no_environment(rollcage, tree):
    (folder,) = rollcage(tree.program("scenarios"), "freed_twice", env={"TOKEN": "hunter2"}).incidents
    assert {path.name for path in folder.iterdir()} == {"finding.json", "calls.json", "versions.json"}
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, folder.parent)} == {0o700}
    assert not any("hunter2" in path.read_text() for path in folder.iterdir())
    assert read_json(folder / "finding.json")["format"] == 1
    assert read_json(folder / "versions.json")["GPU 0"] == "Test double, sm_90"
    assert read_json(folder / "calls.json")[-1]["result"] == "CUDA_ERROR_INVALID_VALUE"


def test_folder_that_cannot_be_made_loses_only_the_incident(rollcage, tree):
    run = rollcage("--out=/dev/null/reports", tree.program("scenarios"), "freed_twice")
    assert (run.returncode, run.stdout[:8]) == (0, "RESULT 1")
    assert "error[device-memory-freed]" in run.stderr
    assert "the incident was not stored: cannot make /dev/null/reports" in run.stderr


def test_closed_stderr_and_a_changed_folder(rollcage, tree):
    run = rollcage("sh", "-c", 'cd /; exec "$0" freed_twice 2>&-', tree.program("scenarios"))
    assert (run.returncode, run.rules) == (0, ["device-memory-freed"])


def test_storm_is_bounded_and_still_refused(rollcage):
    run = rollcage(sys.executable, "-c", STORM)
    assert (run.stdout, len(run.incidents)) == ("{400}\n", 100)
    assert run.stderr.count("no more will be shown") == 1
