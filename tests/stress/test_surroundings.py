"""Full and read-only disks, closed streams and odd paths. None of them becomes the program's trouble."""

import os
import shutil
import sys

import pytest

pytestmark = pytest.mark.unsanitized

ON_SMALL_DISK = 'mount -t tmpfs -o "$0" none disk && {{ {prepare}; "$@"; status=$?; find disk -type f >left; exit $status; }}'

OPENS_FILES = """
import ctypes, os
files = [os.open(f"data{number}", os.O_WRONLY | os.O_CREAT) for number in range(3)]
result = ctypes.CDLL("libcuda.so.1").cuStreamQuery(0x1230)
for file in files:
    os.write(file, f"{file} {result}".encode())
"""


@pytest.mark.parametrize(
    ("options", "prepare"),
    [
        ("size=64k", "cat /dev/zero >disk/filler 2>/dev/null"),
        ("size=24k", ":"),  # fills up on the way
        ("nr_inodes=8", ":"),
        ("ro", ":"),
    ],
)
def test_disk_is_full_or_read_only(options, prepare, job, bare, tree, tmp_path):
    (tmp_path / "disk").mkdir()
    if bare("unshare", "-rm", "mount", "-t", "tmpfs", "none", "disk").returncode != 0:
        pytest.skip("no private mounts here")
    places = {"ROLLCAGE_CACHE_DIR": "disk/cache", "ROLLCAGE_OUT": "disk/out", "TMPDIR": tmp_path / "disk"}
    shell = ["unshare", "-rm", "sh", "-c", ON_SMALL_DISK.format(prepare=prepare), options]
    run = bare(*shell, tree.rollcage, *job.mistaken, env={**job.variables, **places})

    assert (run.returncode, run.stdout) == (0, job.output), run
    assert run.stderr.count("error[handle-invalid]") == job.STEPS
    assert run.stderr.count("the incident was not stored") == run.stderr.count("are not being cached") == 1
    left = (tmp_path / "left").read_text()
    assert ".part" not in left and ".draft" not in left


def test_limit_on_file_size_raises_no_signal(job, bare, tree):
    run = bare("prlimit", "--fsize=1000", tree.rollcage, *job.mistaken, env=job.variables)
    assert (run.returncode, run.stdout, run.incidents) == (0, job.output, []), run


def test_files_that_take_the_place_of_closed_streams_get_nothing_of_ours(bare, tree, tmp_path):
    run = bare("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", tree.rollcage, sys.executable, "-c", OPENS_FILES)
    assert (run.returncode, run.rules) == (0, ["handle-invalid"])
    assert [(tmp_path / f"data{number}").read_text() for number in range(3)] == ["0 400", "1 400", "2 400"]


@pytest.mark.parametrize(
    ("take_it", "is_stderr"),
    [
        ("os.close(2); data = open('data', 'w')", False),
        ("os.close(2); ctypes.CDLL(None).creat(b'data', 0o600)", False),
        ("os.close(2); ctypes.CDLL(None).creat(b'data', 0o600); os.dup(2)", False),
        ("os.dup(2); os.close(2); ctypes.CDLL(None).creat(b'data', 0o600); data = open('data')", False),
        ("log = open('data', 'w'); os.dup2(log.fileno(), 1); os.dup2(1, 2); log.close()", True),
    ],
)
def test_file_that_takes_descriptor_two_later_gets_nothing_of_ours(take_it, is_stderr, rollcage, tmp_path):
    code = f"import ctypes, os; cuda = ctypes.CDLL('libcuda.so.1'); cuda.cuInit(0); {take_it}; cuda.cuStreamQuery(64)"
    run = rollcage(sys.executable, "-c", code)
    shown = ["error[handle-invalid]" in text for text in ((tmp_path / "data").read_text(), run.stderr)]
    assert (run.rules, shown) == (["handle-invalid"], [is_stderr, not is_stderr]), run


@pytest.mark.parametrize(
    ("take_it", "is_capture"),
    [
        ("os.close(2); reader = os.dup(ctypes.CDLL(None).memfd_create(b'data', 0))", False),
        ("os.dup(2); file = tempfile.TemporaryFile(); reader = file.fileno(); os.dup2(reader, 2)", True),
        ("os.dup(2); reader, writer = os.pipe(); os.dup2(writer, 2)", True),
    ],
    ids=["nameless-data", "pytest", "jupyter"],
)
def test_capture_of_stderr_gets_the_finding(take_it, is_capture, rollcage, tmp_path):
    code = f"""import ctypes, os, tempfile
cuda = ctypes.CDLL('libcuda.so.1'); cuda.cuInit(0); {take_it}; cuda.cuStreamQuery(64); os.write(2, b'end')
print(os.read(os.open(f'/proc/self/fd/{{reader}}', os.O_RDONLY), 9999))"""
    run = rollcage(sys.executable, "-c", code, env={"TMPDIR": tmp_path})
    assert ["error[handle-invalid]" in text for text in (run.stdout, run.stderr)] == [
        is_capture,
        not is_capture,
    ]


@pytest.mark.parametrize(("mode", "is_log"), [("a", True), ("w", False)])
def test_daemon_that_outlives_the_supervisor_reports_in_its_log(mode, is_log, rollcage, tmp_path):
    code = f"""import ctypes, os, time
supervisor = os.getppid()
if os.fork(): os._exit(0)
with open('log', '{mode}') as log: os.dup2(log.fileno(), 2)
while os.path.exists(f'/proc/{{supervisor}}/fd/2'): time.sleep(0.01)
cuda = ctypes.CDLL('libcuda.so.1'); cuda.cuInit(0); cuda.cuStreamQuery(64)"""
    run = rollcage(sys.executable, "-c", code)
    assert (run.rules, "handle-invalid" in (tmp_path / "log").read_text()) == (["handle-invalid"], is_log)


def test_compiles_with_closed_streams(job, bare, tree):
    run = bare("sh", "-c", 'exec "$@" <&- 2>&-', "sh", tree.rollcage, *job.mistaken, env=job.variables)
    assert (run.returncode, run.stdout, len(run.incidents)) == (0, job.output, job.STEPS)


def test_stderr_is_a_pipe_that_nobody_reads(bare, tree):
    reader, writer = os.pipe()
    os.close(reader)
    command = [tree.rollcage, tree.program("scenarios"), "freed_twice"]
    run = bare(*command, capture_output=False, stderr=writer)
    os.close(writer)
    assert (run.returncode, run.rules) == (0, ["device-memory-freed"])


def test_every_path_has_spaces_and_quotes(job, bare, tree, tmp_path):
    odd = tmp_path / "a b'c\"d é;*"
    shutil.copytree(tree.stage, odd / "the tool")
    shutil.copy(job.correct[1], odd / "my job.py")
    rollcage = odd / "the tool/bin/rollcage"
    command = [rollcage, "--out", "my reports", sys.executable, "my job.py", *job.mistaken[2:]]
    run = bare(
        *command, cwd=odd, env={**job.variables, "ROLLCAGE_CACHE_DIR": odd / "my cache", "TMPDIR": odd}
    )
    assert (run.returncode, run.stdout) == (0, job.output), run
    assert run.stderr.count("rollcage: ") == len(list(odd.glob("my reports/*/finding.json"))) == job.STEPS
    assert list(odd.glob("my cache/entries/*"))
    assert bare(rollcage, "report", odd / "my reports", "--html", odd / "my page.html").returncode == 0


@pytest.mark.parametrize(
    ("incidents", "size", "stored"),
    [(1999, 0, True), (2000, 0, False), (1, (2 << 30) - 1, True), (1, 2 << 30, False)],
)
def test_folder_of_incidents_is_bounded(incidents, size, stored, rollcage, tree, tmp_path):
    out = tmp_path / "rollcage-reports"
    for name in [*(f"20260101-000000-{number}-old" for number in range(incidents)), "the user's own"]:
        (out / name).mkdir(parents=True)
        with open(out / name / "input", "wb") as file:
            file.truncate(size)
    run = rollcage(tree.program("scenarios"), "freed_twice")
    assert "error[device-memory-freed]" in run.stderr
    assert (len(run.incidents), "is full, with" in run.stderr) == (stored, not stored)
    assert len(list(out.glob("[!.]*"))) == incidents + 1 + stored


def test_only_an_old_draft_is_cleared_away(rollcage, tree, tmp_path):
    old, recent = (tmp_path / "rollcage-reports" / name for name in (".draft-000000", ".draft-111111"))
    old.mkdir(parents=True), recent.mkdir()
    os.utime(old, (0, 0))
    rollcage(tree.program("scenarios"), "freed_twice")
    assert (old.exists(), recent.exists()) == (False, True)
