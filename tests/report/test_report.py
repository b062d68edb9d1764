"""`rollcage report`. format-1/ holds stored incidents that every later release must open whole: never edit it."""

import html
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import line_of, read_json, require_program
from report.faults import fault

HERE = Path(__file__).parent
STORED = HERE / "format-1"
AWKWARD = "</script><b>\x1b[31m\x9b```\"'&@name"
AWKWARD_SHOWN = "</script><b>\\x1b[31m\\xc2\\x9b```\"'&@name"


def copy_of(name, folder, **changes):
    shutil.copytree(STORED / name, folder)
    (folder / "finding.json").write_text(json.dumps({**read_json(folder / "finding.json"), **changes}))
    return folder


@pytest.fixture
def awkward(tmp_path):
    """Incidents with AWKWARD in every text that a user or a stranger can choose."""
    fixed = {
        "rule",
        "severity",
        "family",
        "step",
        "release",
        "ir_version",
        "object",
        "stream",
        "offset",
        "kind",
    }

    def spoil(value, key=""):
        if isinstance(value, dict):
            names = AWKWARD * (key in ("arguments", "versions.json"))
            return {
                name + names: item if key == "inputs" and name == "file" else spoil(item, name)
                for name, item in value.items()
            }
        if isinstance(value, list):
            return [spoil(item, key) for item in value]
        return value + AWKWARD if isinstance(value, str) and key not in fixed and value != "ok" else value

    top = tmp_path / "awkward"
    for stored in [*STORED.iterdir(), fault(tmp_path / "plain")]:
        folder = shutil.copytree(stored, top / (stored.name + AWKWARD.replace("/", "")))
        for path in folder.glob("*.json"):
            path.write_text(json.dumps(spoil(read_json(path), path.name)))
        for path in folder.glob("input-*"):
            path.write_bytes(AWKWARD.encode().ljust(path.stat().st_size))
    return top


@pytest.mark.parametrize("name", ["lifetime", "compiler", "hang"])
def test_format_1_opens_whole(rollcage, name):
    run = rollcage("report", STORED / name, "--json")
    assert run.returncode == 0, run
    (group,) = json.loads(run.stdout)["findings"]
    finding = read_json(STORED / name / "finding.json")
    assert finding.pop("format") == 1
    assert {key: {**group["incidents"][0], **group}[key] for key in finding} == finding
    assert group["calls"] == read_json(STORED / name / "calls.json")
    assert group["versions"] == read_json(STORED / name / "versions.json")


def test_a_real_run_shows_cause_source_and_the_life_of_its_stream(rollcage):
    program = HERE / "lifetime.py"
    rollcage(sys.executable, program)
    run = rollcage("report", "rollcage-reports")
    assert run.stdout.startswith("rollcage: error[stream-destroyed]: cuStreamQuery"), run
    assert f"> {line_of(program, 'cuStreamQuery')} | cuda.cuStreamQuery(results)" in run.stdout
    for call, part in (
        ("cuStreamCreate", "created here( or earlier)?"),
        ("cuCtxDestroy", "ended here"),
        ("cuStreamQuery", "used after its end"),
    ):
        assert re.search(f"thread .* {call}.*<- {part}\n", run.stdout), run


def test_a_folder_is_grouped_across_ranks_with_the_earliest_first(rollcage, tmp_path):
    for rank, time in (0, 30), (1, 20), (10, 40):
        process = {"pid": 100 + rank, "host": "node", "rank": rank}
        copy_of(
            "hang",
            tmp_path / f"all/node/a{rank}",
            time=time,
            count=2,
            process=process,
            message=f"stuck for {time} s",
        )
    copy_of("lifetime", tmp_path / "all/z", time=10)
    (copy_of("compiler", tmp_path / "all/cut") / "finding.json").write_text("{")
    run = rollcage("report", "all")
    assert run.returncode == 2 and "all/cut/finding.json is truncated" in run.stderr, run
    heading, first, second = run.stdout.splitlines()[:3]
    assert heading == "2 problems in 4 incidents, earliest first" and "stream-destroyed" in first
    assert second.endswith("6 times in 3 processes (ranks 0, 1, 10)") and "stuck for 20 s" in run.stdout
    stuck = json.loads(rollcage("report", "all", "--json").stdout)["findings"][1]
    assert [incident["process"]["rank"] for incident in stuck["incidents"]] == [1, 0, 10]


def test_markdown_shortens_homes_and_names_no_host(rollcage, tmp_path):
    message = "/data/me/a.py /home/other/b.py -I/root/c /data/meal/d /opt/home/e/f"
    folder = copy_of("hang", tmp_path / "one", message=message, process={"host": "private-host"})
    text = rollcage("report", folder, "--markdown", env={"HOME": "/data/me/"}).stdout
    assert "~/a.py ~/b.py -I~/c /data/meal/d /opt/home/e/f" in text and "private-host" not in text


def test_markdown_quotes_only_the_lines_that_are_named(rollcage, tmp_path):
    (tmp_path / "a.py").write_text("TOKEN = 'above'\nlaunch()\nTOKEN = 'below'\n")
    at = {"python": [{"file": str(tmp_path / "a.py"), "line": 2}]}
    folder = copy_of("compiler", tmp_path / "one", at=at, time=4e9)
    code = (folder / "input-1.ll").read_text().splitlines()
    text, markdown = (rollcage("report", folder, *options).stdout for options in ([], ["--markdown"]))
    assert "TOKEN" in text and code[0] in text
    assert "> 2 | launch()" in markdown and "TOKEN" not in markdown
    assert sum(f"| {line}\n" in markdown for line in code if line) == 1
    changed = copy_of("hang", tmp_path / "two", at=at, time=1)
    assert "launch()" not in rollcage("report", changed, "--markdown").stdout


def test_markdown_does_not_quote_a_line_for_its_length(rollcage, tmp_path):
    folder = copy_of("compiler", tmp_path / "one")
    job, code = read_json(folder / "job.json"), (folder / "input-1.ll").read_bytes()
    line = b"; TOKEN" + b"A" * 9000 + b"\n"
    (folder / "input-1.ll").write_bytes(line + code)
    next(call for call in job["calls"] if call.get("inputs"))["inputs"][0]["size"] += len(line)
    (folder / "job.json").write_text(json.dumps(job))
    text, markdown = (rollcage("report", folder, *options).stdout for options in ([], ["--markdown"]))
    assert "TOKEN" in text and "Device code" in markdown and "TOKEN" not in markdown


@pytest.mark.parametrize("name", ["A.ZIP", "download"])
@pytest.mark.parametrize(
    ("form", "advice"), [("zip", "(unzip)"), ("gztar", "(tar -xf)"), ("tar", "(tar -xf)")]
)
def test_archive_with_an_odd_name(name, form, advice, rollcage, tmp_path):
    Path(shutil.make_archive(tmp_path / "sent", form, STORED / "compiler")).rename(tmp_path / name)
    assert f"{name} is an archive: unpack it {advice}" in rollcage("report", name).stderr


@pytest.mark.parametrize("command", ["report", "replay", "reduce"])
@pytest.mark.parametrize(("form", "advice"), [("zip", "(unzip)"), ("gztar", "(tar -xf)")])
def test_incident_that_is_still_an_archive(command, form, advice, rollcage, tmp_path):
    archive = shutil.make_archive(tmp_path / "sent", form, STORED / "compiler")
    for path in archive, tmp_path:
        run = rollcage(command, path)
        assert run.returncode == 2 and f"{archive} is an archive: unpack it {advice}" in run.stderr, run


def test_incident_that_was_saved_with_crlf(rollcage, tmp_path):
    folder = shutil.copytree(STORED / "compiler", tmp_path / "one")
    clean = rollcage("report", folder).stdout
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    run = rollcage("report", folder)
    assert (run.returncode, run.stdout.split("\nFiles\n")[0]) == (0, clean.split("\nFiles\n")[0]), run
    assert "input-1.ll was saved with CRLF line ends" in run.stderr
    (folder / "input-1.ll").write_bytes(b"cut\r\n")
    assert "it has CRLF line ends, so copy the incident again" in rollcage("report", folder).stderr


def test_only_source_files_of_this_place_are_quoted(rollcage, tmp_path):
    (tmp_path / "here").mkdir()
    (tmp_path / "here/link.py").symlink_to("notes.txt")
    for number, (path, quoted) in enumerate(
        [("here/a.py", True), ("here/notes.txt", False), ("here/link.py", False), ("b.py", False)]
    ):
        (tmp_path / path).write_bytes(b"\xef\xbb\xbfcontents\r\n")
        at = {"python": [{"file": str(tmp_path / path), "line": 1}]}
        run = rollcage(
            "report", copy_of("hang", tmp_path / str(number), at=at, time=1), cwd=tmp_path / "here"
        )
        assert (
            ("changed since the incident\n  > 1 | contents\n" in run.stdout)
            == quoted
            == ("contents" in run.stdout)
        ), run


def test_awkward_text_stays_text(rollcage, awkward):
    text, markdown, as_json = (
        rollcage("report", awkward, *options).stdout for options in ([], ["--markdown"], ["--json"])
    )
    assert AWKWARD_SHOWN in text and AWKWARD_SHOWN in markdown
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text + markdown + as_json)
    assert all(group["message"].endswith(AWKWARD) for group in json.loads(as_json)["findings"])
    outside_fences = re.sub(r"^(`{3,})text\n.*?^\1$", "", markdown, flags=re.MULTILINE | re.DOTALL)
    assert "script" not in outside_fences and "@name" not in outside_fences


@pytest.mark.unsanitized
def test_pages_in_a_browser(rollcage, bare, awkward, tmp_path):
    browser = require_program("chromium", "google-chrome")
    folders = {path.name: path for path in STORED.iterdir()}
    folders |= {"awkward": awkward, "culprit": fault(tmp_path / "fault", kernel="W" * 80)}
    for name, folder in folders.items():
        assert rollcage("report", folder, "--html", f"{name}.html").returncode == 0
    shutil.copy(HERE / "measure.html", tmp_path)
    options = (
        "--headless --no-sandbox --disable-gpu --disable-background-networking --allow-file-access-from-files"
    )
    run = bare(
        browser,
        *options.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path}/profile",
        "--dump-dom",
        (tmp_path / "measure.html").as_uri(),
        env={"HOME": tmp_path, "LD_LIBRARY_PATH": ""},
    )
    pages = json.loads(html.unescape(re.search("<output>(.*)</output>", run.stdout, re.DOTALL)[1]))

    assert len(pages) == 10
    for name, page in pages.items():
        assert (page["foreign"], page["loaded"], page["overflows"], page["clipped"]) == (0, 0, False, []), (
            name
        )
        assert page["dark"] == name.endswith("dark"), name
    assert pages["lifetime light"]["heading"] == read_json(STORED / "lifetime/finding.json")["message"]
    assert {"alive", "gone", "bad", "launch"} <= set(pages["lifetime light"]["marks"])
    assert "flight" in pages["hang dark"]["marks"]
    assert "culprit" in pages["culprit dark"]["marks"] and "culprit" not in pages["hang dark"]["marks"]
    assert pages["culprit light"]["marked"] == "step_10()"
    assert "call void @llvm.memset" in pages["compiler light"]["marked"]
    assert AWKWARD_SHOWN in pages["awkward light"]["text"] and "\x1b" not in pages["awkward light"]["text"]


def test_with_no_argument_it_opens_the_folder_that_run_writes_to(rollcage, tmp_path):
    run = rollcage("report")
    assert run.returncode == 2 and "rollcage-reports does not exist" in run.stderr, run
    (tmp_path / "rollcage-reports").mkdir()
    assert "there is no incident in rollcage-reports" in rollcage("report").stderr
    for name, folder in ("hang", "rollcage-reports"), ("compiler", "by-file"), ("lifetime", "by-variable"):
        copy_of(name, tmp_path / folder / "one", message=f"in {folder}")
    assert "]: in rollcage-reports\n" in rollcage("report").stdout
    (tmp_path / "rollcage.toml").write_text('out = "by-file"')
    assert "]: in by-file\n" in rollcage("report", cwd=tmp_path / "by-variable").stdout
    assert "]: in by-variable\n" in rollcage("report", env={"ROLLCAGE_OUT": "by-variable"}).stdout
    (tmp_path / "rollcage.toml").write_text("out = ")
    assert "rollcage.toml:1" in rollcage("report").stderr
    assert rollcage("report", "by-file").returncode == 0
