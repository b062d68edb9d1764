#!/usr/bin/env python3
"""Write the table of the driver's functions, and their hooks, from cuda.h and entry_points.txt."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

KINDS_TABLE = Path(__file__).resolve().parent.parent / "src/tracker/kinds.def"
# For each type of handle, its tracker::Kind.
HANDLE_KINDS = {
    type_: kind for kind, type_ in re.findall(r"^KIND\((\w+), (\w+),", KINDS_TABLE.read_text(), re.MULTILINE)
}
CALLBACK_TYPES = re.compile(r"CU\w+Callback|CUhostFn|CUoccupancyB2DSize")
QUICK_ROLES = {f"{role}+quick" for role in ("query", "plain", "work", "launch", "wait")}
ROLES = {"query", "plain", "work", "launch", "mark", "wait", "poll", "replaced", *QUICK_ROLES}
HEADERS = "#include <cuda.h>\n#include <cudaProfiler.h>\n"
NOTICE = "// Written by tools/generate_hooks.py from entry_points.txt and cuda.h.\n"


@dataclass(frozen=True)
class Row:
    patterns: list[str]
    role: str
    refusal: str
    probes: str
    handler: str
    quick: bool


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str

    def recorded_name(self) -> str:
        is_address = "*" in self.type or self.type in HANDLE_KINDS or self.type.startswith("CUdeviceptr")
        return ("*" if is_address else "") + self.name


@dataclass(frozen=True)
class Function:
    name: str
    parameters: list[Parameter]

    @property
    def base_name(self) -> str:
        return re.sub(r"(_v\d+)?(_pt[sd][sz])?$", "", self.name)

    @property
    def has_32_bit_pointers(self) -> bool:
        obsolete = re.compile(r"\b(CUdeviceptr|CUDA_MEMCPY[23]D)_v1\b")
        return any(obsolete.search(parameter.type) for parameter in self.parameters)


# The names of recorder::Trait, each with the patterns of the functions that have it.
Traits = dict[str, list[str]]


class Pointers:
    """The table's "pointer" lines."""

    def __init__(self) -> None:
        self.lines: list[tuple[str, str]] = []  # what is said, and of which pattern
        self.used: set[tuple[str, str]] = set()

    def said_of(self, function: Function, parameter: Parameter, count: bool) -> str | None:
        name = f"{function.base_name}:{parameter.name}"
        for line in self.lines:
            if line[0].startswith("count=") == count and fnmatchcase(name, line[1]):
                self.used.add(line)
                return line[0].removeprefix("count=")
        return None

    def pointee(self, function: Function, parameter: Parameter) -> Pointee | None:
        if CALLBACK_TYPES.fullmatch(parameter.type):
            return Pointee("void", False)
        if not parameter.type.endswith("*") or function.has_32_bit_pointers:
            return None
        element = parameter.type[:-1]
        is_const = element.startswith("const ") and not element.endswith("*")
        element = element.removeprefix("const ") if is_const else element
        default = "ignored" if element == "void" else "read" if is_const else "written"
        access = self.said_of(function, parameter, count=False) or default
        if access == "ignored":
            return None
        count, _, fewer = (self.said_of(function, parameter, count=True) or "").partition("-")
        place = [p.name for p in function.parameters].index(count) if count else -1
        return Pointee(element, access == "written", place, int(fewer or 0))


@dataclass(frozen=True)
class Pointee:
    element: str
    is_written: bool
    count: int = -1
    fewer: int = 0

    def source(self) -> str:
        size = "1" if self.element == "void" else f"sizeof({self.element})"
        if self.element != "void" and (self.is_written or self.count < 0):
            size = f"std::min<size_t>({size}, 8)"
        return braced([size, self.is_written, self.count, self.fewer])


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    traits: Traits
    pointers: Pointers
    lengthened: list[str]
    asks: list[str]


def read_table(path: Path) -> Table:
    table = Table([], {}, Pointers(), [], [])
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        columns = line.split(None, 4)
        if len(columns) == 3 and columns[0] == "trait":
            table.traits[columns[1]] = columns[2].split("|")
        elif columns[0] == "lengthened":
            table.lengthened.extend(columns[1:])
        elif columns[0] == "asks":
            table.asks.extend(columns[1:])
        elif columns[0] == "pointer":
            table.pointers.lines += [(columns[1], pattern) for pattern in line.split()[2:]]
        elif len(columns) == 5 and columns[1] in ROLES:
            names, role, refusal, probes, handler = columns
            plain_role = role.removesuffix("+quick")
            table.rows.append(
                Row(names.split("|"), plain_role, refusal, probes, handler, role in QUICK_ROLES)
            )
        else:
            sys.exit(
                f"{path}:{number}: expected a trait, a pointer, or a name, role, refusal, probes and handler"
            )
    return table


def use_of(parameter: Parameter, pointee: Pointee | None, handler: str) -> tuple[str, str]:
    """Its Parameter::Use and tracker::Kind. A handle that the handler is given to fill is the handler's."""
    if parameter.type in HANDLE_KINDS:
        return "handle", HANDLE_KINDS[parameter.type]
    if CALLBACK_TYPES.fullmatch(parameter.type):
        return "function", "context"
    if parameter.type == "CUjit_option*":
        return "jit_options", "context"
    kind = HANDLE_KINDS.get(pointee.element) if pointee else None
    if pointee and kind and not pointee.is_written:
        return "handles", kind
    if kind and kind != "graph_node" and not re.search(rf"\b{parameter.name}\b", handler):
        return "returned_handle", kind
    return "device_address" if parameter.type == "CUdeviceptr" else "value", "context"


def traits_of(function: Function, traits: Traits) -> str:
    names = [
        f"recorder::Trait::{name}"
        for name, patterns in traits.items()
        if any(fnmatchcase(function.base_name, pattern) for pattern in patterns)
    ]
    return f"recorder::bits({', '.join(names)})"


def preprocess(compiler: str, include: str) -> str:
    command = [compiler, "-E", "-P", "-x", "c++", "-D__CUDA_API_VERSION_INTERNAL", "-I", include, "-"]
    return subprocess.run(command, input=HEADERS, text=True, stdout=subprocess.PIPE, check=True).stdout


def read_functions(header: str) -> list[Function]:
    functions = {}
    for name, declared in re.findall(r"\bCUresult\s+(cu\w+)\s*\(([^;]*)\)\s*;", header):
        pieces = re.findall(r"\s*([^,]*?[\s*])(\w+)\s*(?:,|$)", " ".join(declared.split()))
        parameters = [Parameter(re.sub(r"\s*\*", "*", type_).strip(), word) for type_, word in pieces]
        functions[name] = Function(name, parameters)
    return sorted(functions.values(), key=lambda function: function.name)


def match_rows(functions: list[Function], rows: list[Row]) -> list[Row]:
    """The row for each function. A pattern that decides nothing is a mistake in the table."""
    choices = [(pattern, row) for row in rows for pattern in row.patterns]
    chosen = [next(choice for choice in choices if fnmatchcase(f.base_name, choice[0])) for f in functions]
    unused = {pattern for pattern, _ in choices} - {pattern for pattern, _ in chosen}
    if unused:
        sys.exit(f"entry_points.txt: no entry point is decided by {', '.join(sorted(unused))}")
    return [row for _, row in chosen]


def handler_of(function: Function, row: Row) -> str:
    if row.handler == "-" or function.has_32_bit_pointers:
        return "Handler()"
    names = {parameter.name for parameter in function.parameters}
    return re.sub(r"(\w+)\?", lambda found: found[1] if found[1] in names else "nullptr", row.handler)


def words_of(function: Function) -> str:
    return ", ".join(f"word({parameter.name})" for parameter in function.parameters)


def shortcut(index: int, function: Function, row: Row) -> str:
    """The body of a hook that tries a shorter way before it comes to the one in full."""
    names = [parameter.name for parameter in function.parameters]
    call = f"const CUresult result = real.{function.name}({', '.join(names)});"

    def in_full(record: str, made: str) -> str:
        return f"{function.name}_in_full({', '.join([*names, '__builtin_dwarf_cfa()', record, made])})"

    if row.role == "query":
        doubts = [
            f"!is_plainly_sound<Kind::{HANDLE_KINDS[p.type]}>(word({p.name}))"
            for p in function.parameters
            if p.type in HANDLE_KINDS and not re.search(rf"\b{p.name}\b", row.handler)
        ] + [
            f"!is_plainly_writable({p.name}, __builtin_dwarf_cfa())"
            for p in function.parameters
            if "*" in p.type
        ]
        unusual = ["result != CUDA_SUCCESS"]
        if row.handler != "-":
            doubts.append(f"!{row.handler}.is_routine()")
            unusual.append(f"{row.handler}.needs_update()")
        return f"""if ({" || ".join(doubts)}) [[unlikely]] return {in_full("nullptr", "std::nullopt")};
  {call}
  if ({" || ".join(unusual)}) [[unlikely]] return {in_full("nullptr", "result")};
  return result;"""
    streams = [p.name for p in function.parameters if p.type == "CUstream"]
    handlers = row.handler.partition("(")[2].removesuffix(")")
    if row.role == "plain":
        way, arguments = "QuickPool", names
    elif any(p.type == "CUgraphExec" for p in function.parameters):
        way, arguments = "QuickGraph", names
    elif row.role == "launch":
        way, arguments = "QuickLaunch", [*streams, handlers]
    else:
        way = f"QuickCopy<Role::{row.role}>"
        arguments = [f"{{{words_of(function)}}}", *(streams or ["nullptr"]), handlers]
    return f"""{way} quick(table[{index}], __builtin_dwarf_cfa());
  if (!quick.admit({", ".join(arguments)})) [[unlikely]] return {in_full("quick.record()", "std::nullopt")};
  {call}
  if (!quick.finish(result)) [[unlikely]] return {in_full("quick.record()", "result")};
  return result;"""


def repair_for_numba(function: Function) -> str:
    context = function.parameters[-1].name
    return f"""if ({context}) [[unlikely]] {{
    const auto meant =
        clients::meant_context(ProcessState::get().host, "{function.name}", {context}, __builtin_return_address(0));
    if (!meant) return CUDA_ERROR_INVALID_CONTEXT;
    {context} = *meant;
  }}
  """


def hook(index: int, function: Function, row: Row, table: Table) -> str:
    handler = handler_of(function, row)
    names = [parameter.name for parameter in function.parameters]
    declared = [f"{p.type} {p.name}" for p in function.parameters]

    def describe(parameter: Parameter) -> str:
        pointee = table.pointers.pointee(function, parameter)
        use, kind = use_of(parameter, pointee, handler)
        return braced(
            [f'"{parameter.name}"', f"Use::{use}", f"Kind::{kind}", pointee.source() if pointee else "{}"]
        )

    described = ", ".join(map(describe, function.parameters))
    probes = [] if row.probes in ("-", "any") else [f"CUDA_ERROR_{code}" for code in row.probes.split(",")]
    forward = f"call.forward([&] {{ return real.{function.name}({', '.join(names)}); }});"

    def phases(origin: str, answer: str) -> str:
        return f"""const std::array<uint64_t, std::max({len(names)}, recorder::kArgumentWords)> words{{{words_of(function)}}};
  Call call(table[{index}], words, {origin});
  auto handler = {handler};
  {answer}
  return call.finish(handler);"""

    text = f"""
constexpr std::array<Parameter, {len(names)}> kParameters{index}{{{{{described}}}}};
constexpr std::array<CUresult, {len(probes)}> kProbes{index}{{{", ".join(probes)}}};
"""
    body = phases("__builtin_dwarf_cfa()", f"if (call.admit(handler)) {forward}")
    if row.quick and not function.has_32_bit_pointers:
        more = ["const void* frame", "recorder::CallRecord* begun", "std::optional<CUresult> made"]
        answer = f"""if (call.admit(handler) && (!made || call.makes_room(*made))) {forward}
  else if (made) call.set_result(*made);"""
        text += f"""[[gnu::noinline]] CUresult {function.name}_in_full({", ".join(declared + more)}) {{
  {phases("frame, begun", answer)}
}}
"""
        body = shortcut(index, function, row)
        # The linker puts these side by side, so that a step of a model touches few pages of our code.
        if row.role in ("query", "launch") and not function.name.endswith("_ptsz"):
            text += "[[gnu::hot]] "
    if function.name in table.lengthened:
        body = repair_for_numba(function) + body
    return text + f"CUresult {function.name}_hook({', '.join(declared)}) {{\n  {body}\n}}\n"


def entry(index: int, function: Function, row: Row, table: Table) -> str:
    start = f'"{function.name}", reinterpret_cast<void**>(&real.{function.name})'
    name = f'"{function.base_name}"'
    if row.role == "replaced":
        return f"    {{{start}, reinterpret_cast<void*>({row.handler}), {{{name}}}}},\n"
    pointees = [table.pointers.pointee(function, parameter) for parameter in function.parameters]
    uses = [use_of(*pair, handler_of(function, row))[0] for pair in zip(function.parameters, pointees)]
    last_place = {parameter.type: place for place, parameter in enumerate(function.parameters)}
    places = [
        last_place.get(kind, -1) for kind in ("CUstream", "CUevent", "CUcontext" * (row.role == "wait"))
    ]
    signature = [
        name,
        f"kParameters{index}",
        sum(1 << place for place, use in enumerate(uses) if use == "handle"),
        sum(1 << place for place, pointee in enumerate(pointees) if pointee),
        f"CUDA_ERROR_{row.refusal}",
        row.role == "launch",
        f"kProbes{index}",
        row.probes == "any",
        function.base_name in table.asks,
    ]
    fields = [
        start,
        f"reinterpret_cast<void*>({function.name}_hook)",
        braced(signature),
        f"Role::{row.role}",
        traits_of(function, table.traits),
        function.name.endswith(("_ptsz", "_ptds")),
        braced(places),
        "returned_handle" in uses,
        '"' + ",".join(parameter.recorded_name() for parameter in function.parameters) + '"',
    ]
    return f"    {braced(fields)},\n"


def braced(fields: Iterable[object]) -> str:
    return (
        "{"
        + ", ".join(str(field).lower() if isinstance(field, bool) else str(field) for field in fields)
        + "}"
    )


def hooks_source(functions: list[Function], table: Table) -> str:
    entries = list(enumerate(zip(functions, match_rows(functions, table.rows))))
    return f"""{NOTICE}#include "intercept/driver/handlers.hpp"

namespace rollcage::intercept::driver {{

extern EntryPoint table[{len(functions)}];

namespace {{

using recorder::Role;
using tracker::Memory;
using Use = Parameter::Use;
{"".join(hook(index, *pair, table) for index, pair in entries if pair[1].role != "replaced")}
}}  // namespace

EntryPoint table[{len(functions)}] = {{
{"".join(entry(index, *pair, table) for index, pair in entries)}}};

std::span<EntryPoint> entry_points() {{
  return table;
}}

}}  // namespace rollcage::intercept::driver
"""


def functions_header(functions: list[Function]) -> str:
    members = "".join(f"  decltype(&::{function.name}) {function.name};\n" for function in functions)
    return f"""{NOTICE}#pragma once

{HEADERS}
namespace rollcage::cuda {{

struct Functions {{
{members}}};

}}  // namespace rollcage::cuda
"""


def functions_source(functions: list[Function], header: str) -> str:
    codes = re.findall(r"\b(CUDA_SUCCESS|CUDA_ERROR_\w+)\s*=", header)
    cases = "".join(f'    case {code}: return "{code}";\n' for code in codes)
    names = "".join(f'    "{function.name}",\n' for function in functions)
    return f"""{NOTICE}#include "cuda/codes.hpp"
#include "cuda/driver.hpp"

namespace rollcage::cuda {{

Functions real;

void use_driver(const std::function<void*(const char* symbol)>& find) {{
  static constexpr const char* kSymbols[] = {{
{names}  }};
  void* found[std::size(kSymbols)];
  static_assert(sizeof found == sizeof real);
  for (size_t index = 0; index < std::size(kSymbols); ++index) found[index] = find(kSymbols[index]);
  std::memcpy(&real, static_cast<const void*>(found), sizeof real);
}}

std::string_view result_name(CUresult result) {{
  switch (result) {{
{cases}  }}
  return "an error of a newer driver";
}}

}}  // namespace rollcage::cuda
"""


def stub_source(functions: list[Function]) -> str:
    """For the tests: each function fails with CUDA_ERROR_UNKNOWN, but for the one that says what an address is."""
    results = {
        function.name: 0 if function.name == "cuPointerGetAttributes" else 999 for function in functions
    }
    return NOTICE + "".join(
        f'extern "C" int {name}() {{ return {code}; }}\n' for name, code in results.items()
    )


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("compiler")
    parser.add_argument("include", help="the folder that holds cuda.h")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()

    header = preprocess(arguments.compiler, arguments.include)
    functions = read_functions(header)
    table = read_table(arguments.table)
    hooks = hooks_source(functions, table)
    if unused := [
        pattern for said, pattern in table.pointers.lines if (said, pattern) not in table.pointers.used
    ]:
        sys.exit(f"entry_points.txt: no pointer is decided by {', '.join(unused)}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    write_if_changed(arguments.out / "cuda_functions.hpp", functions_header(functions))
    write_if_changed(arguments.out / "cuda_functions.cpp", functions_source(functions, header))
    write_if_changed(arguments.out / "driver_hooks.cpp", hooks)
    write_if_changed(arguments.out / "driver_stub.cpp", stub_source(functions))


if __name__ == "__main__":
    main()
