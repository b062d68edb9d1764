"""Files as people save them. tests/compile/test_commands.py has the same for every rule of `check`."""

import pytest

from compile import inputs

FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "nul": lambda text: text + "\0",
    "nul-and-newline": lambda text: text + "\0\r\n",
    "no-newline": str.rstrip,
    "all": lambda text: "\ufeff" + text.rstrip().replace("\n", "\r\n") + "\0",
}
in_each_form = pytest.mark.parametrize("saved", FORMS.values(), ids=FORMS)


@in_each_form
@pytest.mark.parametrize(
    ("text", "needle"), [(inputs.ptx(), "mov.u32"), (inputs.BROKEN_IR, "call void")], ids=["ptx", "ir"]
)
def test_reduce_comes_to_the_same_result(rollcage, tmp_path, saved, text, needle):
    def reduced(name, contents):
        (tmp_path / name).write_bytes(contents.encode())
        command = ["sh", "-c", f"! grep -aq '{needle}' {{}}"]
        run = rollcage("reduce", name, "-o", "out", "--", *command, env={"LD_PRELOAD": ""})
        assert run.returncode == 0, run
        return (tmp_path / "out").read_bytes()

    clean = reduced("clean", text)
    assert needle.encode() in clean and len(clean) < len(text)
    assert reduced("SAVED.CU", saved(text)) == clean


@in_each_form
def test_settings_are_the_same(rollcage, tmp_path, saved):
    (tmp_path / "rollcage.toml").write_bytes(saved("strict = true\nerror-exitcode = 3\n").encode())
    assert rollcage("printenv", "ROLLCAGE_ERROR_EXITCODE").stdout == "3\n"


def test_settings_in_utf_16_are_named_as_such(rollcage, tmp_path):
    (tmp_path / "rollcage.toml").write_text("strict = true\n", encoding="utf-16")
    run = rollcage("true")
    assert run.returncode == 2 and "rollcage.toml: it is UTF-16 text; save it as UTF-8" in run.stderr, run


@pytest.mark.parametrize(
    "text", ['["[f]]', "[=", "[[ ]]", "out = café", "é = 1", 'format = "1"', "strict = true\n\ufe00"]
)
def test_mistyped_settings_are_reported_with_their_line(rollcage, tmp_path, text):
    (tmp_path / "rollcage.toml").write_text(text, encoding="utf-8")
    run = rollcage("true")
    assert run.returncode == 2 and f"rollcage.toml:{len(text.splitlines())}: " in run.stderr, run


def test_a_guarded_program_hands_each_form_to_its_compiler_unchanged(compiling):
    texts = [saved(inputs.BROKEN_IR.replace("call void", "call vodi")) for saved in FORMS.values()]
    texts += [saved(inputs.ir()) for saved in FORMS.values()]
    code = f"for text in {texts!a}: say(Nvvm(NVVM, text).compile().everything())"
    assert compiling(code).said == compiling(code, guarded=False).said

    texts = [saved(inputs.HUGE_FRAME_PTX) for saved in FORMS.values()]
    for text in texts:
        run = compiling(f"JitLink(JITLINK, '-arch=sm_90').add({text!a})", "--strict")
        assert run.rules == ["error[huge-frame]"]
        assert (run.folders[0] / "input-1.ptx").read_bytes().rstrip(b"\0") == text.encode().rstrip(b"\0")


@pytest.mark.parametrize(
    "saved", [*FORMS.values(), lambda text: text.replace("\n", "\r")], ids=[*FORMS, "cr"]
)
@pytest.mark.parametrize("number", [1, 3])
def test_check_quotes_the_same_line(rollcage, tmp_path, saved, number):
    (tmp_path / "a.LL").write_bytes(saved("; b\n" * (number - 1) + "@a = global ptr null\n").encode())
    assert f"line       {number}: @a = global ptr null\n" in rollcage("check", "a.LL").stdout


def test_nul_in_the_opening_comment_is_named(rollcage):
    run = rollcage("check", "-", input="// a\0b\n" + inputs.ptx())
    assert run.returncode == 2 and "a NUL byte at offset 4" in run.stderr, run
