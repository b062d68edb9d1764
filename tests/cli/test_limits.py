"""Input at and just past each limit of docs/inputs.md, in the commands and in a guarded program."""

import json
import shutil
import struct

import pytest
from harness import SOURCE, read_json

from compile import inputs

LARGEST_TEXT = 256 << 20
TOO_DEEP = "its brackets nest deeper than the limit of 200"
DRIVER = "from compile.driver_client import *\n"


def nested_ptx(depth):
    """With a huge frame and a path that is too long."""
    inner = "{" * (depth - 1) + ".local .b8 big[600000];" + "}" * (depth - 1)
    return inputs.ptx(path="d" * 2000, value=inner)


def nested_ir(depth):
    """With a huge copy."""
    unused = "%deep = type " + "{" * depth + "i8" + "}" * depth
    return inputs.copied_record(2000).replace("define", unused + "\ndefine")


def write_padded(path, size):
    """PTX with a huge frame. The padding is NULs, and takes no room on the disk."""
    with path.open("w") as file:
        file.write(inputs.HUGE_FRAME_PTX)
        file.truncate(size)


@pytest.mark.parametrize(("nested", "rule"), [(nested_ptx, "huge-frame"), (nested_ir, "huge-copy")])
def test_nesting_in_the_commands(rollcage, tmp_path, nested, rule):
    (tmp_path / "at").write_text(nested(200))
    (tmp_path / "past").write_text(nested(201))
    run = rollcage("check", "at", env={"ROLLCAGE_COPY_LIMIT": 1000})
    assert run.returncode == 1 and f"[{rule}]" in run.stdout, run
    assert rollcage("reduce", "at", "-o", "out", "--", "sh", "-c", "test ! -e {}").returncode == 0
    for run in rollcage("check", "past"), rollcage("reduce", "past", "-o", "out", "--", "false", "{}"):
        assert (run.returncode, run.stdout, run.stderr) == (2, "", f"rollcage: past: {TOO_DEEP}\n")


def test_size_in_the_commands(rollcage, tmp_path):
    write_padded(tmp_path / "past", LARGEST_TEXT + 1)
    for name in "past", "/dev/zero":
        for run in rollcage("check", name), rollcage("reduce", name, "-o", "out", "--", "false", "{}"):
            assert (run.returncode, run.stderr) == (
                2,
                f"rollcage: {name}: it is larger than the limit of 256 MiB\n",
            )


@pytest.mark.unsanitized  # for its time
def test_text_of_the_largest_size_is_checked(rollcage, tmp_path):
    write_padded(tmp_path / "at", LARGEST_TEXT)
    run = rollcage("check", "at")
    assert run.returncode == 1 and "[huge-frame]" in run.stdout, run


def test_fatbin_that_unpacks_to_too_much_is_refused(rollcage, tree, tmp_path):
    image = bytearray((tree.build / "samples/lz4.fatbin").read_bytes())
    struct.pack_into("<Q", image, 72, 100 << 20)
    (tmp_path / "bomb").write_bytes(image)
    run = rollcage("check", "bomb")
    assert run.returncode == 2 and "bomb: it unpacks to 100 MiB, over the limit of 64." in run.stderr, run


def test_ptx_that_nests_too_deep_is_loaded_uninspected(compiling):
    def load(depth):
        return compiling(
            DRIVER + f"say(load('cuModuleLoadData', {nested_ptx(depth)!r})[0])", "--path-limit=1999"
        )

    at, past = load(200), load(201)
    assert (at.said, at.rules) == ([[0]], ["repair[long-path]", "warning[huge-frame]"])
    assert (past.said, past.stderr, past.rules) == ([[0]], "", [])


def test_ir_that_nests_too_deep_is_compiled_uninspected(compiling):
    def build(depth, *options, guarded=True):
        code = f"say(Nvvm(NVVM, {nested_ir(depth)!r}).compile().everything())"
        return compiling(code, *options, guarded=guarded)

    at, past = build(200, "--copy-limit=1000"), build(201, "--copy-limit=1000", "--strict")
    assert at.rules == ["warning[huge-copy]"]
    assert (past.said, past.stderr, past.rules) == (build(201, guarded=False).said, "", [])
    assert past.said[0][0]["status"] == 0


@pytest.mark.unsanitized  # for its time and memory
@pytest.mark.parametrize(
    ("size", "rules"), [(LARGEST_TEXT - 1, ["warning[huge-frame]"]), (LARGEST_TEXT + 1, [])]
)
def test_ptx_that_is_too_large_is_loaded_uninspected(compiling, tmp_path, size, rules):
    run = compiling(DRIVER + f"say(load('cuModuleLoadData', HUGE_FRAME_PTX.ljust({size}))[0])", "--no-cache")
    shutil.rmtree(tmp_path / "rollcage-reports", ignore_errors=True)
    assert (run.said, run.rules) == ([[0]], rules)


def test_image_that_runs_past_what_the_guard_measures_is_not_called_truncated(compiling):
    code = """
import mmap, struct
size = 5 << 30
NO_RESERVE = 0x4000
memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | NO_RESERVE)
memory[:16] = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, size - 16)
say(load("cuModuleLoadData", (ctypes.c_char * size).from_buffer(memory))[0])
"""
    guarded = compiling(DRIVER + code)
    assert guarded.said == compiling(DRIVER + code, guarded=False).said
    assert "error[image-truncated]" not in guarded.rules


@pytest.fixture
def incident(tmp_path):
    return shutil.copytree(SOURCE / "tests/report/format-1/compiler", tmp_path / "incident")


def with_field(text, value):
    return f'{{"added": {value}, {text.lstrip()[1:]}'


@pytest.mark.parametrize("name", ["finding.json", "job.json"])
@pytest.mark.parametrize(
    ("grown", "limit", "cause"),
    [
        (str.ljust, 16 << 20, "is larger than the limit of 16 MiB"),
        (
            lambda text, n: with_field(text, "[" * (n - 1) + "]" * (n - 1)),
            32,
            "nests deeper than the limit of 32",
        ),
        (
            lambda text, n: with_field(text, json.dumps(dict.fromkeys(range(n)))),
            256,
            "has an object with more than the limit of 256 fields",
        ),
    ],
    ids=["size", "nesting", "fields"],
)
def test_json_of_an_incident(rollcage, tree, incident, name, grown, limit, cause):
    text = (incident / name).read_text()
    (incident / name).write_text(grown(text, limit + 1))
    for command in "report", "replay":
        run = rollcage(command, "incident")
        assert (run.returncode, run.stderr) == (2, f"rollcage: incident/{name} {cause}\n")
    if limit < 1 << 20 or not tree.sanitized:  # for its time
        (incident / name).write_text(grown(text, limit))
        assert rollcage("report", "incident").returncode == 0


def test_number_that_fits_no_integer_is_damage(rollcage, incident):
    finding = {**read_json(incident / "finding.json"), "at": {"python": [{"line": 1e300}]}}
    (incident / "finding.json").write_text(json.dumps(finding))
    run = rollcage("report", "incident")
    assert run.returncode == 2 and 'its "line" is not a whole number' in run.stderr, run


def test_job_cannot_ask_for_one_file_again_and_again(rollcage, incident):
    job = {**read_json(incident / "job.json"), "files_read": [{"file": "input-1.ll"}]}
    (incident / "job.json").write_text(json.dumps(job))
    run = rollcage("report", "incident")
    assert run.returncode == 2 and "it names input-1.ll twice" in run.stderr, run


def test_size_of_the_settings_file(bare, tree, tmp_path):
    # ASan's frames are many times larger.
    more_stack = ["prlimit", f"--stack={64 << 20}:"] if tree.sanitized else []

    def status_and_error(text):
        (tmp_path / "rollcage.toml").write_text(text)
        run = bare(*more_stack, tree.rollcage, "true")
        return run.returncode, run.stderr.partition("rollcage.toml")[2]

    assert status_and_error("strict = true".ljust(32 << 10)) == (0, "")
    assert status_and_error(" " * ((32 << 10) + 1)) == (2, ": it is larger than the limit of 32 KiB\n")
    status, error = status_and_error("a." * ((16 << 10) - 2) + "a=1")
    assert status == 2 and error.startswith(":1: there is no option 'a'")


@pytest.mark.unsanitized
def test_check_under_a_memory_cap_names_the_file_and_goes_on(bare, tree, tmp_path):
    head = ".version 8.0\n.target sm_75\n"
    (tmp_path / "small.ptx").write_text(head)
    (tmp_path / "large.ptx").write_text(head + " " * (60 << 20))
    run = bare("sh", "-c", 'ulimit -v 60000; exec "$0" check large.ptx small.ptx', tree.rollcage)
    assert (run.returncode, run.stdout) == (2, "small.ptx: PTX, no findings\n"), run
    assert "large.ptx: there is not enough memory" in run.stderr


@pytest.mark.unsanitized
def test_check_ends_plainly_wherever_memory_runs_out(bare, tree, tmp_path):
    kernels = (f".entry k{number}() {{ .local .b8 d[600000]; }}\n" for number in range(20000))
    (tmp_path / "many.ptx").write_text(".version 8.0\n.target sm_75\n" + "".join(kernels))
    for megabytes in range(20, 400, 4):
        run = bare("prlimit", f"--as={megabytes << 20}", tree.rollcage, "check", "--json", "many.ptx")
        if run.returncode != 2:
            break
        assert "there is not enough memory" in run.stderr
    assert run.returncode == 1, run.stderr
