"""The launch that faulted or hangs is named by default, and no other ever is."""

import json
from pathlib import Path

import pytest
from harness import line_of, on_both

SOURCE = Path(__file__).with_name("culprits.cpp")


@pytest.fixture
def failing(rollcage, tree):
    """Gives the run, and its last finding."""

    def run_one(name, *options, program="culprits", **env):
        run = rollcage(*options, tree.program(program), name, env=env)
        assert run.findings, run
        return run, run.findings[-1]

    return run_one


def is_at(site, mark):
    line = line_of(SOURCE, f"// {mark}")
    return any(frame["file"].endswith(SOURCE.name) and frame["line"] == line for frame in site["native"])


def row(finding, label):
    (detail,) = (detail for detail in finding["details"] if detail["label"] == label)
    return detail


@on_both
@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("legacy_stream", "guilty in a stream"),
        ("per_thread_stream", "guilty in a stream"),
        ("deep_queue", "guilty in a stream"),
        ("second_context", "guilty in a stream"),
        ("green_context", "guilty in a stream"),
        ("after_a_reset", "guilty in a stream"),
        ("after_many_streams", "guilty in a stream"),
        ("after_many_streams_of_unknown_end", "guilty in a stream"),
        ("while_another_stream_goes_on", "guilty long ago"),
        ("on_a_destroyed_stream", "guilty on a destroyed stream"),
        ("threads_share_a_stream", "guilty among threads"),
        ("before_another_bad_launch", "guilty first"),
        ("node_of_a_destroyed_graph", "the first node"),
    ],
)
def test_store_through_null_is_named(driver, name, mark, failing):
    run, finding = failing(name)
    assert finding["message"] == "store wrote to unmapped memory", run
    culprit = finding["culprit"]
    assert (culprit["kernel"], culprit["address"], culprit["access"]) == ("store", "0x0", "write")
    assert is_at(culprit["at"], mark), run
    assert row(finding, "argument")["text"] == "1 is a null pointer"


@on_both
@pytest.mark.parametrize("name", ["legacy_stream", "misaligned"])
def test_it_is_named_with_dumps_armed_too(driver, name, failing):
    run, finding = failing(name, "--locate-faults")
    assert is_at(finding["culprit"]["at"], "guilty in a stream") and row(finding, "fault"), run


@on_both
def test_a_wait_that_ends_before_a_launch_reaches_the_driver_does_not_cover_it(driver, failing):
    run, finding = failing("graph_is_launched_while_another_thread_waits")
    assert run.rules == ["argument-freed", "device-fault"], run
    assert is_at(finding["culprit"]["at"], "the node that is warned of"), run


def test_evidence_of_a_fault_that_no_call_met_is_not_held_against_the_next(failing):
    run, finding = failing("after_a_fault_that_no_call_met", "--locate-faults")
    assert is_at(finding["culprit"]["at"], "guilty in a stream"), run


@on_both
def test_cause_comes_first_and_the_call_that_noticed_last(driver, failing):
    run, finding = failing("legacy_stream")
    labels = [line.split()[0] for line in run.stderr.splitlines()[1:]]
    assert labels == ["launched", "address", "argument", "noticed", "outcome", "help", "incident"], run
    assert row(finding, "noticed")["text"] == "20 launches later, by cuStreamSynchronize"
    assert is_at(finding["at"], "noticed")


@on_both
def test_freed_block_is_shown_with_its_life(driver, failing):
    run, finding = failing("freed_memory")
    assert is_at(finding["culprit"]["at"], "guilty of a freed block"), run
    assert is_at(row(finding, "block")["at"], "made") and is_at(row(finding, "ended")["at"], "freed")
    assert row(finding, "argument")["text"].endswith("which leads there")


@on_both
def test_host_memory_is_called_that(driver, failing):
    run, finding = failing("host_memory")
    assert is_at(finding["culprit"]["at"], "guilty in a stream"), run
    assert "in host memory" in row(finding, "address")["text"]


@on_both
def test_refused_store_is_named_though_its_kernel_finished(driver, failing):
    run, finding = failing("misaligned")
    assert finding["message"] == "store used a misaligned address", run
    assert (
        is_at(finding["culprit"]["at"], "guilty in a stream")
        and int(finding["culprit"]["address"], 16) % 4 == 1
    )
    assert driver == "double" or "store+0x" in row(finding, "fault")["text"]


@on_both
def test_assertion_has_its_text(driver, failing):
    run, finding = failing("assertion", program="faults")
    assert finding["culprit"]["kernel"] == "fail_assertion", run
    assert row(finding, "assertion")["text"].endswith("thread: [0,0,0] Assertion `x` failed.")
    assert run.stderr.count("Assertion `x` failed") == 2, "the driver still prints it"


@pytest.mark.gpu
def test_blocking_launch_that_returns_its_own_fault(failing):
    run, finding = failing("legacy_stream", CUDA_LAUNCH_BLOCKING=1)
    assert is_at(finding["culprit"]["at"], "guilty in a stream"), run


@on_both
def test_two_nodes_that_could_have_are_listed_and_neither_is_blamed(driver, failing):
    run, finding = failing("two_nodes_that_could_have")
    assert "culprit" not in finding and is_at(row(finding, "running")["at"], "the graph's launch"), run
    nodes = [detail["at"] for detail in finding["details"] if detail["text"] == "store"]
    assert len(nodes) == 2 and is_at(nodes[0], "the first node") and is_at(nodes[1], "the second node")


in_each_image = pytest.mark.parametrize("image", ["neighbours.ptx", "neighbours.fatbin"])


@on_both
@in_each_image
@pytest.mark.parametrize("name", ["null_beside_a_sound_pointer", "freed_pointer_beside_a_sound_one"])
def test_kernel_that_follows_only_its_sound_arguments_is_cleared(driver, name, image, failing):
    run, finding = failing(name, IMAGE=image)
    assert is_at(finding["culprit"]["at"], "the guilty node"), run


@on_both
@in_each_image
@pytest.mark.parametrize(
    "name",
    [
        "loaded_null_beside_an_optional_one",
        "loaded_freed_pointer_beside_an_unused_one",
        "offset_from_null_beside_an_optional_null",
    ],
)
def test_pointer_that_was_left_alone_takes_no_blame_for_one_that_is_not_on_record(
    driver, name, image, failing
):
    run, finding = failing(name, IMAGE=image)
    assert "culprit" not in finding, run
    nodes = [detail["at"] for detail in finding["details"] if detail["text"].startswith("store")]
    assert len(nodes) == 2 and is_at(nodes[0], "the innocent node") and is_at(nodes[1], "the guilty node"), (
        run
    )


def test_kernel_that_runs_is_not_blamed_for_an_error_that_no_kernel_had(failing):
    run, finding = failing("lost_with_a_code", program="faults", CODE=700)
    assert "culprit" not in finding and "has not said" in row(finding, "no culprit")["text"], run


@pytest.mark.parametrize("record", ["absent", "noise", "wrong-words", "never-finishes"])
@pytest.mark.parametrize("name", ["legacy_stream", "after_many_streams", "node_of_a_destroyed_graph", "hang"])
def test_record_that_is_absent_or_wrong_blames_nothing(name, record, failing):
    run, finding = failing(name, "--hang-after=1", DOUBLE_RECORD=record)
    assert run.returncode == 0 and "culprit" not in finding, run
    assert "record of launches" in row(finding, "no culprit")["text"] and row(finding, "unfinished")


@on_both
@pytest.mark.parametrize("name", ["hang", "hang_behind_an_event"])
def test_hang_names_the_launch_that_is_running(driver, name, failing):
    run, finding = failing(name, "--hang-after=1.5")
    assert (run.stdout[:9], run.rules) == ("RESULT 0 ", ["wait-stuck"]), run
    assert is_at(finding["culprit"]["at"], "spins") and row(finding, "queued")["text"].startswith("1 more")


@on_both
def test_queue_that_moves_has_no_culprit(driver, failing):
    run, finding = failing("long_queue_that_moves", "--hang-after=1.5")
    assert finding["rule"] == "wait-stuck" and "culprit" not in finding, run


@on_both
def test_post_mortem_names_the_launch_that_was_running(driver, failing):
    run, finding = failing("killed_in_a_hang")
    assert finding["rule"] == "process-died" and is_at(row(finding, "running")["at"], "spins"), run


def test_time_out_names_the_launch_with_no_dump(failing):
    run, finding = failing("hang", "--kernel-timeout=1")
    assert finding["rule"] == "kernel-timeout" and is_at(finding["culprit"]["at"], "spins"), run


def test_launch_stays_in_the_calls_however_long_ago(failing):
    run, _ = failing("while_another_stream_goes_on")
    first = json.loads((run.incidents[-1] / "calls.json").read_text())[0]
    assert first["culprit"] and first["kernel"] == "store", run
