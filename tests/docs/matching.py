"""Whether a command's output is the one that a page shows.

A line of `...` stands for any text, and `...` within a line for any part of that line. Numbers, addresses, times
and sizes may differ. The numbers that are the answer may not: a rank, and a line of one of the examples.
"""

import re

from harness import SOURCE

NUMBER = r"\d+(?:[.,]\d+)*"
EXAMPLE = "|".join(re.escape(path.name) for path in SOURCE.glob("examples/*.py"))
EXACT = rf'(?:{EXAMPLE})(?::|", line )\d+|\branks? \d+'
VARYING = [
    r"0x[0-9a-f]+",
    rf"{NUMBER} (?:ns|us|ms|s)\b",
    rf"{NUMBER} (?:bytes?|[KMGT]iB)\b",
    rf"{NUMBER} launch(?:es)?\b",
    NUMBER,
]


def line_pattern(line):
    pattern = ""
    for index, piece in enumerate(re.split(rf"({'|'.join([EXACT, *VARYING])}|\.\.\.| +)", line.rstrip())):
        if index % 2 == 0:
            pattern += re.escape(piece)
        elif piece == "...":
            pattern += ".*"
        elif piece.isspace():
            pattern += " +"  # a column is as wide as its longest entry
        elif re.fullmatch(EXACT, piece):
            pattern += re.escape(piece) + r"(?!\d)"
        else:
            pattern += next(form for form in VARYING if re.fullmatch(form, piece))
    return pattern + r" *\n"


def first_mismatch(shown, output):
    """The first shown line that the output lacks, or the first line of output that is not shown; else None."""
    position, pattern, is_free = 0, "", False

    def find(pattern):
        return (re.compile(pattern).search if is_free else re.compile(pattern).match)(output, position)

    for line in shown:
        if line.strip() == "...":
            position, pattern, is_free = find(pattern).end(), "", True
        elif find(pattern + line_pattern(line)):
            pattern += line_pattern(line)
        else:
            return f"not printed: {line}"
    if find(pattern + r"\Z"):
        return None
    return f"not shown: {output[find(pattern).end() :].splitlines()[0]}"
