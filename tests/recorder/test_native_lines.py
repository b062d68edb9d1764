"""The source line of a call made from C, however its program was compiled."""

import shutil

import pytest

BEFORE = """int cuInit(unsigned), misuse(void), after(void);
int main(void) { cuInit(0); misuse(); return after(); }
"""
MISUSE = """int cuStreamQuery(void*);
static inline __attribute__((always_inline)) int query(void) {
  return cuStreamQuery((void*)0x1234) + 1;
}
int misuse(void) { return query(); }
"""
AFTER = "int after(void) { return 0; }\n"
SOURCES = {"before": BEFORE, "misuse": MISUSE, "after": AFTER}


# Clang writes no index of addresses, so a program may have one for all of its files, for some, or for none.
@pytest.mark.parametrize("unindexed", [[], ["misuse"], list(SOURCES)], ids=["all", "some", "none"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_line_is_found_with_or_without_an_index(compiler, unindexed, bare, rollcage, tree, tmp_path):
    def build(*command):
        run = bare(*command, env={"LD_PRELOAD": ""})
        assert run.returncode == 0, run

    if not shutil.which(compiler):
        pytest.skip(f"no {compiler}")
    for name, text in SOURCES.items():
        (tmp_path / f"{name}.c").write_text(text)
        build(compiler if name in unindexed else "gcc", "-g", "-c", f"{name}.c")
        if name in unindexed:
            build("objcopy", "--remove-section=.debug_aranges", f"{name}.o")
    build(
        "gcc", *(f"{name}.o" for name in SOURCES), tree.double, "-Wl,--allow-shlib-undefined", "-o", "program"
    )
    (finding,) = rollcage("./program").findings
    assert [(frame["function"], frame["file"], frame["line"]) for frame in finding["at"]["native"][:3]] == [
        ("query", str(tmp_path / "misuse.c"), 3),
        ("misuse", str(tmp_path / "misuse.c"), 5),
        ("main", str(tmp_path / "before.c"), 2),
    ]
