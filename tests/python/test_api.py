import json
import sys

import pytest
from harness import line_of
from python.programs import IMPORTS, PYTHONS, write


def test_is_active_before_any_cuda_call_and_only_under_the_guard(bare, rollcage):
    command = [sys.executable, "-c", "import rollcage; print(rollcage.is_active(), rollcage.findings())"]
    assert bare(*command, env=IMPORTS).stdout == "False []\n"
    assert rollcage(*command, env=IMPORTS).stdout == "True []\n"


@pytest.mark.parametrize("python", PYTHONS)
def test_findings_have_their_line_count_and_incident(python, rollcage, tmp_path):
    code = """
        import json, os, rollcage
        stream = dead_stream()
        for _ in range(3):
            cuda.cuStreamQuery(stream)  # the mistake
        if os.fork() == 0:
            os._exit(len(rollcage.findings()))
        assert os.wait()[1] == 0
        (found,) = rollcage.findings()
        print(json.dumps([found.rule, found.severity, found.file, found.line, found.count, str(found.incident)]))
        print(found)
    """
    script = write(tmp_path, code)
    # Python warns of a fork while the thread that began to watch exceptions has not quite ended.
    run = rollcage(python, "-Wignore::DeprecationWarning", script, env=IMPORTS)
    fields, _, text = run.stdout.partition("\n")
    line = line_of(script, "# the mistake")
    assert json.loads(fields) == ["stream-destroyed", "error", str(script), line, 3, str(run.incidents[0])], (
        run
    )
    assert text == run.stderr
