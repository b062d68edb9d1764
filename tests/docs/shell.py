"""A shell that is given a transcript's commands one at a time, as a reader would type them."""

import contextlib
import os
import re
import select
import signal
import subprocess
import time

from docs.matching import first_mismatch

PATIENCE_SECONDS = 120


class Shell:
    def __init__(self, folder, environment):
        self.folder = folder
        self.log = folder.with_suffix(".log")
        with self.log.open("a") as log:
            self.bash = subprocess.Popen(
                ["bash"],
                cwd=folder,
                # Both streams then come in the order that a terminal would show.
                env={**environment, "PYTHONUNBUFFERED": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                start_new_session=True,
            )
        self.type("ulimit -c 0")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.type("wait")
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.bash.pid, signal.SIGKILL)
            self.bash.communicate()

    def type(self, command):
        self.bash.stdin.write(f"{{ {command}\n}} </dev/null >&2; echo\n".encode())
        is_over = select.select([self.bash.stdout], [], [], PATIENCE_SECONDS)[0] and self.bash.stdout.read(1)
        assert is_over, f"`{command}` did not end:\n{self.output_from(0)}"

    def output_from(self, start):
        text = self.log.read_bytes()[start:].decode(errors="replace").replace(f"{self.folder}/", "")
        # An interactive shell prints the signal's name alone.
        return re.sub(r"(?m)^bash: line \d+: +\d+ (Segmentation fault|Aborted) .*", r"\1", text)

    def run(self, step):
        """Its output. A command that ends in `&` is given time to print what is shown."""
        start, deadline = self.log.stat().st_size, time.monotonic() + PATIENCE_SECONDS
        self.type(step.command)
        while step.command.endswith("&") and time.monotonic() < deadline:
            output = self.output_from(start)
            if not first_mismatch(step.shown, output):
                return output
            time.sleep(0.05)
        return self.output_from(start)
