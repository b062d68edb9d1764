"""Reads the Markdown pages: their transcripts, links and anchors.

A transcript is a fenced `console` block. Its lines that begin with `$ ` are commands, and the rest is their output,
but for a blank line before a command. After `console`, the word `gpu` says that it needs a GPU, and `continued` that it goes on from the block before.
"""

import re
from dataclasses import dataclass, field

from harness import SOURCE

MANUAL = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]
FENCED = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Step:
    command: str
    shown: list[str] = field(default_factory=list)


@dataclass
class Transcript:
    line: int
    needs_gpu: bool
    steps: list[Step] = field(default_factory=list)


def transcripts(text):
    found = []
    for block in FENCED.finditer(text):
        language, *words = block[1].split() or [""]
        if language != "console":
            continue
        line = text.count("\n", 0, block.start()) + 1
        if not set(words) <= {"gpu", "continued"} or not block[2].startswith("$ "):
            raise ValueError(
                f"line {line}: a console block has only `gpu` or `continued`, and then a command"
            )
        if "continued" not in words:
            found.append(Transcript(line, "gpu" in words))
        for row in block[2].replace("\n\n$ ", "\n$ ").splitlines():
            if row.startswith("$ "):
                found[-1].steps.append(Step(row[2:]))
            else:
                found[-1].steps[-1].shown.append(row)
    return found


def untested_commands(text):
    """Lines that look like a transcript's commands, outside any transcript."""
    rest = FENCED.sub(lambda block: "" if block[1].startswith("console") else block[0], text)
    return re.findall(r"^\s*(\$ .*)", rest, re.MULTILINE)


def anchors(text):
    """As GitHub makes them from the headings."""
    found = set()
    for heading in re.findall(r"^#+ (.*)", FENCED.sub("", text), re.MULTILINE):
        anchor = base = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{base}-{repeats}"
        found.add(anchor)
    return found


def links(page):
    """Those within the repository, as a file and an anchor that may be empty."""
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text()))
    targets = [
        target.partition("#") for target in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in target
    ]
    return [((page.parent / name).resolve() if name else page, anchor) for name, _, anchor in targets]


def broken_links(page):
    return [
        f"{file.name}#{anchor}" if anchor else file.name
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file.read_text()))
    ]
