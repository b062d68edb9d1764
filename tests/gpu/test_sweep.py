"""Every entry point, with one argument at a time that is dead, wild, read-only or of the wrong kind.

`pytest -s` shows the counts. The spoiled calls take minutes bare, so they are made bare only with ROLLCAGE_TEST_BARE_SWEEP=1.
"""

import ctypes
import os
import sys
from collections import Counter
from pathlib import Path

import pytest
from generate_hooks import preprocess, read_functions
from harness import SOURCE

pytestmark = pytest.mark.gpu

# It is not hooked, since clients ask it of every driver that they find and then choose one.
KNOWN = {"cuDriverGetVersion:driverVersion wild", "cuDriverGetVersion:driverVersion read-only"}


def test_nothing_kills_the_guarded_process(environment, tree, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(Path(__file__).with_name("sweep")), *sys.path])
    import arguments
    import run
    import things

    header = preprocess("g++", str(SOURCE / "build/driver-headers/nvidia/cu13/include"))
    driver = ctypes.CDLL("libcuda.so.1")
    functions = [function for function in read_functions(header) if hasattr(driver, function.name)]
    cases = list(arguments.cases(functions, things.TYPES))

    def sweep(title, chosen, *launcher):
        outcomes = run.outcomes_of(chosen, launcher, environment, tmp_path)
        (tmp_path / f"{title}.txt").write_text(
            "".join(f"{name}\t{outcomes[name]}\n" for name in sorted(outcomes))
        )
        made = [outcome for outcome in outcomes.values() if not outcome.startswith("unavailable")]
        print(title, len(made), "calls:", Counter(outcome for outcome in made if not outcome.isdigit()))
        return outcomes

    sound = [case for case in cases if case[-1] == "sound"]
    guarded = sweep("guarded", cases, tree.rollcage)
    bare = sweep("bare", cases if os.environ.get("ROLLCAGE_TEST_BARE_SWEEP") else sound)
    assert sum(bare[name] == "0" for name, *_ in sound) > 0.75 * len(sound)

    def is_wrong(name):
        return guarded[name] in ("crashed", "hung") or (
            name.endswith(" sound") and bare[name] == "0" != guarded[name]
        )

    # What went before in its process may be the cause, so each is made again in one of its own.
    doubted = [case for case in cases if is_wrong(case[0])]
    guarded |= run.outcomes_of(doubted, [tree.rollcage], environment, tmp_path, alone=True)
    bare |= run.outcomes_of(doubted, [], environment, tmp_path, alone=True)
    print({name: (bare[name], guarded[name]) for name, *_ in doubted})
    assert {name for name in guarded if is_wrong(name)} == KNOWN
