import pytest
from harness import SOURCE

SHOW = ["sh", "-c", 'echo "$ROLLCAGE_ERROR_EXITCODE $ROLLCAGE_STRICT $ROLLCAGE_SUPPRESS ${ROLLCAGE_OUT##*/}"']
CONFIG = (
    'format = 1\nerror-exitcode = 3\nstrict = true\nsuppress = ["no-context", "call-failed"]\nout = "kept"\n'
)


def test_flag_beats_variable_beats_file(rollcage, tmp_path):
    (tmp_path / "rollcage.toml").write_text(CONFIG)
    variable = {"ROLLCAGE_ERROR_EXITCODE": 4, "ROLLCAGE_STRICT": "0"}
    assert rollcage(*SHOW).stdout == "3 true no-context,call-failed kept\n"
    assert rollcage(*SHOW, env=variable).stdout == "4 0 no-context,call-failed kept\n"
    flags = ["--error-exitcode", "5", "--strict", "--suppress", "wait-stuck", "--suppress=ptx-too-new"]
    assert rollcage(*flags, *SHOW, env=variable).stdout == "5 true wait-stuck,ptx-too-new kept\n"


def test_inner_file_beats_what_an_outer_run_only_defaulted_or_read(rollcage, tree, tmp_path):
    (tmp_path / "rollcage.toml").write_text('error-exitcode = 8\nsuppress = ["wait-stuck"]\n')
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/rollcage.toml").write_text('error-exitcode = 3\nout = "kept"\n')
    inner = ["env", "-C", "inner", tree.rollcage, *SHOW]
    assert rollcage(*inner).stdout == "3  wait-stuck kept\n"
    assert rollcage("--out=asked", "--error-exitcode=8", *inner).stdout == "8  wait-stuck asked\n"
    assert rollcage("env", "ROLLCAGE_OUT=set", *inner).stdout == "3  wait-stuck set\n"


def test_file_above_is_found_and_its_paths_are_its_own(rollcage, tmp_path):
    (tmp_path / "rollcage.toml").write_text(CONFIG)
    (tmp_path / "below").mkdir()
    assert rollcage("printenv", "ROLLCAGE_OUT", cwd=tmp_path / "below").stdout == f"{tmp_path}/kept\n"


@pytest.mark.parametrize(
    "text",
    [
        CONFIG.replace("\n", "\r\n"),
        "\ufeff" + CONFIG,
        CONFIG + "\0",
        CONFIG.strip(),
        CONFIG.replace("error-", "error_"),
    ],
)
def test_file_as_people_save_it(text, rollcage, tmp_path):
    (tmp_path / "rollcage.toml").write_bytes(text.encode())
    assert rollcage(*SHOW).stdout == "3 true no-context,call-failed kept\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\nstrikt = true", "rollcage.toml:2: there is no option 'strikt'"),
        ("error-exitcode = 300", "rollcage.toml:1: error-exitcode: expected an exit status"),
        ("suppress = [1]", "expected a list of strings"),
        ("format = 2", "reads format 1 only"),
        ("strict = ", "rollcage.toml:1: "),
    ],
)
def test_bad_file_is_named_and_nothing_runs(text, cause, rollcage, tmp_path):
    (tmp_path / "rollcage.toml").write_text(text)
    run = rollcage("echo", "ran")
    assert (run.returncode, run.stdout) == (2, "")
    assert cause in run.stderr


@pytest.mark.parametrize(
    ("words", "variables", "cause"),
    [
        (["--suppress", "no-such", "true"], {}, "--suppress: there is no rule 'no-such'"),
        (["--hang-after=soon", "true"], {}, "--hang-after: expected a number of seconds"),
        (["true"], {"ROLLCAGE_STRICT": "maybe"}, "ROLLCAGE_STRICT: expected true or false"),
        (["--strikt", "true"], {}, "--strikt"),
        (["--strict"], {}, "a program to run"),
        (["explain", "no-such"], {}, "there is no rule"),
    ],
)
def test_bad_arguments_are_named(words, variables, cause, rollcage):
    run = rollcage(*words, env=variables)
    assert run.returncode == 2
    assert cause in run.stderr


def test_rules_page_is_the_catalogue(rollcage):
    page = (SOURCE / "docs/rules.md").read_text()
    assert rollcage("explain", "--markdown").stdout == page, (
        "run: rollcage explain --markdown > docs/rules.md"
    )
    assert rollcage("explain", "stream-destroyed").stdout.startswith("error[stream-destroyed]: ")
