"""The installed man page says all that --help does."""

import re

import pytest
from harness import require_program


@pytest.fixture
def page(bare, tree):
    source = tree.stage / "share/man/man1/rollcage.1"
    run = bare(
        require_program("groff"),
        "-man",
        "-ww",
        "-Tascii",
        "-P-cbou",
        "-rLL=300n",
        source,
        env={"LD_PRELOAD": ""},
    )
    assert (run.returncode, run.stderr) == (0, "")
    return " ".join(run.stdout.split())


def help_of(rollcage, command):
    return " ".join(rollcage(command, "--help").stdout.split("Examples:")[0].split())


def test_each_option_of_a_run_has_its_variable_and_its_help(page, rollcage):
    options = help_of(rollcage, "run").split("--help")[1].split(" --")[1:]
    assert len(options) > 20
    for option in options:
        form, name, text = re.fullmatch(r"(([a-z-]+)(?: [A-Z]+)?) (.*)", option).groups()
        assert f"--{form}, ROLLCAGE_{name.upper().replace('-', '_')} {text}" in page


def test_each_command_is_there_with_its_options(page, rollcage):
    commands = re.findall(r"^[a-z]+$", rollcage("completion", "--", "").stdout, re.MULTILINE)
    assert "doctor" in commands
    for command in set(commands) - {"run"}:
        section = page.split("COMMANDS")[1].split(f" rollcage {command} ")[1].split(" rollcage ")[0]
        for option in set(re.findall(r"--[a-z-]+", help_of(rollcage, command))) - {"--help"}:
            assert option in section, command
    assert "--html FILE Write one self-contained page" in page and "{stats,clear}" in page
    assert "--probe" not in page and rollcage("--version").stdout.strip() in page
