import subprocess
import textwrap

import pytest


@pytest.fixture
def build(tmp_path):
    def compile_c(name, source, *options):
        command = ["gcc", "-x", "c", "-", "-x", "none", "-o", tmp_path / name, *options]
        subprocess.run(command, input=textwrap.dedent(source), text=True, check=True)
        return tmp_path / name

    return compile_c
