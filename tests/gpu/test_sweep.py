"""Every entry point, with one argument at a time that is dead, wild, read-only or of the wrong kind.

`pytest -s` shows the counts. The bare run takes minutes, so it is made only with ROLLCAGE_TEST_BARE_SWEEP=1.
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


def test_nothing_kills_the_guarded_process(environment, tree, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(Path(__file__).with_name("sweep")), *sys.path])
    import arguments
    import run
    import things

    header = preprocess("g++", str(SOURCE / "build/driver-headers/nvidia/cu13/include"))
    driver = ctypes.CDLL("libcuda.so.1")
    functions = [function for function in read_functions(header) if hasattr(driver, function.name)]
    cases = list(arguments.cases(functions, things.TYPES))

    def sweep(title, *launcher):
        outcomes = run.outcomes_of(cases, launcher, environment, tmp_path)
        (tmp_path / f"{title}.txt").write_text(
            "".join(f"{name}\t{outcomes[name]}\n" for name in sorted(outcomes))
        )
        made = [outcome for outcome in outcomes.values() if not outcome.startswith("unavailable")]
        print(title, len(made), "calls:", Counter(outcome for outcome in made if not outcome.isdigit()))
        return outcomes

    guarded = sweep("guarded", tree.rollcage)
    sound = [name for name, *_, way in cases if way == "sound"]
    if os.environ.get("ROLLCAGE_TEST_BARE_SWEEP"):
        bare = sweep("bare")
        assert [name for name in sound if bare[name] == "0" != guarded[name]] == []
    assert sum(guarded[name] == "0" for name in sound) > 0.75 * len(sound)
    assert sorted(name for name, outcome in guarded.items() if outcome in ("crashed", "hung")) == []
