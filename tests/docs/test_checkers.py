"""The checks of the manual can fail."""

import os

import pytest
from docs.matching import first_mismatch
from docs.pages import Step, Transcript, anchors, broken_links, transcripts, untested_commands
from docs.shell import Shell

pytestmark = pytest.mark.unsanitized


@pytest.mark.parametrize(
    ("shown", "output"),
    [
        ("at 0x7f00, 151 us earlier, 2.25 GiB", "at 0xabc123, 1.2 ms earlier, 4,096 bytes\n"),
        ("1 launch later, in process 7", "91 launches later, in process 1234\n"),
        ("via sparse.py:189", "via sparse.py:190\n"),
        ("at   solver.py:7", "at solver.py:7\n"),
        ("the path d... is long", "the path dddd is long\n"),
        ("...\nb\nc\n...", "a\nb\nx\nb\nc\nd\n"),
        ("a\n...\nb", "a\nb\n"),
        ("...\nb", "b\nb\n"),
    ],
)
def test_what_may_vary(shown, output):
    assert first_mismatch(shown.splitlines(), output) is None


@pytest.mark.parametrize(
    ("shown", "output", "mismatch"),
    [
        ("a\nread memory", "a\nwrote memory\n", "not printed: read memory"),
        ("at solver.py:7", "at solver.py:8\n", "not printed: at solver.py:7"),
        ("at solver.py:1...", "at solver.py:12\n", "not printed: at solver.py:1..."),
        ('"solver.py", line 7', '"solver.py", line 8\n', 'not printed: "solver.py", line 7'),
        ("rank 1 is late", "rank 0 is late\n", "not printed: rank 1 is late"),
        ("took 3 s", "took 3 GiB\n", "not printed: took 3 s"),
        ("a...b", "a\nb\n", "not printed: a...b"),
        ("b", "a\nb\n", "not printed: b"),
        ("a", "a\nb\n", "not shown: b"),
        ("", "a\n", "not shown: a"),
        ("...\na\nb\n...", "a\nx\nb\n", "not printed: b"),
        ("...\nb\n...\na\n...", "a\nb\n", "not printed: a"),
        ("a.c", "abc\n", "not printed: a.c"),
    ],
)
def test_what_may_not(shown, output, mismatch):
    assert first_mismatch(shown.splitlines(), output) == mismatch


def test_transcripts_are_read_with_their_marks():
    text = (
        "```sh\nx\n```\n```console\n$ a\n1\n```\n```console continued\n$ b\n```\n```console gpu\n$ c\n```\n"
    )
    assert transcripts(text) == [
        Transcript(4, False, [Step("a", ["1"]), Step("b")]),
        Transcript(11, True, [Step("c")]),
    ]
    with pytest.raises(ValueError, match="line 1"):
        transcripts("```console gup\n$ a\n```\n")


def test_a_command_outside_a_transcript_is_seen():
    assert untested_commands("    $ a\n```sh\n$ b\n```\n```console\n$ c\n```\n") == ["$ a", "$ b"]


def test_broken_links_are_seen(tmp_path):
    (tmp_path / "other.md").write_text("# The `--out` folder, now\n```sh\n# a comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Top\n[a](#top) [b](other.md#the---out-folder-now) [c](https://example.com/x) `f[0](x)`\n"
        "[d](gone.md) [e](#bottom) [`f`](other.md#a-comment) ![g](gone.png)\n"
    )
    assert broken_links(page) == ["gone.md", "page.md#bottom", "other.md#a-comment", "gone.png"]
    assert anchors("# Limits\n## Limits\n") == {"limits", "limits-1"}


def test_the_shell_keeps_its_state_and_waits_for_a_background_job(tmp_path):
    (tmp_path / "work").mkdir()
    with Shell(tmp_path / "work", os.environ) as shell:
        assert shell.run(Step("word=kept; echo out; echo err >&2")) == "out\nerr\n"
        assert shell.run(Step("(sleep 0.2; echo $word) &", ["kept"])) == "kept\n"
        assert shell.run(Step("sh -c 'kill -SEGV $$'")) == "Segmentation fault\n"
