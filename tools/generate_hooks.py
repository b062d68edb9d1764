#!/usr/bin/env python3
"""Write the driver's hooks from cuda.h and src/intercept/driver/entry_points.txt."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

HANDLE_KINDS = {
    "CUcontext": "context",
    "CUgreenCtx": "green_context",
    "CUstream": "stream",
    "CUevent": "event",
    "CUmodule": "module",
    "CUlibrary": "library",
    "CUfunction": "function",
    "CUkernel": "kernel",
    "CUgraph": "graph",
    "CUgraphExec": "graph_exec",
    "CUlinkState": "link",
    "CUmemoryPool": "pool",
}
RECORDED_AS = {"thin": "query", "quick": "launch", "pool": "plain", "copy": "work", "fetch": "wait"}
ROLES = {"query", "plain", "work", "launch", "mark", "wait", "poll", "hand", *RECORDED_AS}
HEADERS = "#include <cuda.h>\n#include <cudaProfiler.h>\n"
NOTICE = "// Written by tools/generate_hooks.py from entry_points.txt and cuda.h.\n"


@dataclass(frozen=True)
class Row:
    patterns: list[str]
    role: str
    refusal: str
    probes: str
    handler: str


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str

    def use(self, handler: str) -> str:
        """Its Parameter::Use and tracker::Kind. A handle that the handler is given to fill is the handler's."""
        pointee = self.type.removesuffix("*")
        if self.type in HANDLE_KINDS:
            return f"Use::handle, Kind::{HANDLE_KINDS[self.type]}"
        if pointee in HANDLE_KINDS and not re.search(rf"\b{self.name}\b", handler):
            return f"Use::returned_handle, Kind::{HANDLE_KINDS[pointee]}"
        return "Use::device_address" if self.type == "CUdeviceptr" else "Use::value"

    def recorded_name(self) -> str:
        is_address = (
            "*" in self.type or self.type in HANDLE_KINDS or self.type.startswith(("CUdeviceptr", "CUarray"))
        )
        return ("*" if is_address or self.type == "CUgraphNode" else "") + self.name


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


def read_table(path: Path) -> list[Row]:
    rows = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        columns = line.split(None, 4)
        if len(columns) != 5 or columns[1] not in ROLES:
            sys.exit(f"{path}:{number}: expected a name, role, refusal, probes and handler")
        rows.append(Row(columns[0].split("|"), *columns[1:]))
    return rows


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
    return "Handler()" if row.handler == "-" or function.has_32_bit_pointers else row.handler


def words_of(function: Function) -> str:
    return ", ".join(f"word({parameter.name})" for parameter in function.parameters)


def shortcut(index: int, function: Function, row: Row) -> str:
    """The body of a hook that tries a shorter way before it comes to the one in full."""
    names = [parameter.name for parameter in function.parameters]
    call = f"const CUresult result = real.{function.name}({', '.join(names)});"

    def in_full(record: str, made: str) -> str:
        return f"{function.name}_in_full({', '.join([*names, '__builtin_dwarf_cfa()', record, made])})"

    if row.role == "thin":
        doubts = [
            f"!is_plainly_sound(Kind::{HANDLE_KINDS[p.type]}, word({p.name}))"
            for p in function.parameters
            if p.type in HANDLE_KINDS
        ]
        return f"""if ({" || ".join(doubts) or "false"}) return {in_full("nullptr", "std::nullopt")};
  {call}
  return result == CUDA_SUCCESS ? result : {in_full("nullptr", "result")};"""
    streams = [p.name for p in function.parameters if p.type == "CUstream"]
    handlers = row.handler.partition("(")[2].removesuffix(")")
    if row.role == "pool":
        way, arguments = "QuickPool", names
    elif row.role == "quick":
        way, arguments = "QuickLaunch", [*streams, handlers]
    else:
        way = f"QuickCopy<Role::{RECORDED_AS[row.role]}>"
        arguments = [f"{{{words_of(function)}}}", *(streams or ["nullptr"]), handlers]
    return f"""{way} quick(table[{index}], __builtin_dwarf_cfa());
  if (!quick.admit({", ".join(arguments)})) return {in_full("quick.record()", "std::nullopt")};
  {call}
  return quick.finish(result) ? result : {in_full("quick.record()", "result")};"""


def hook(index: int, function: Function, row: Row) -> str:
    handler = handler_of(function, row)
    names = [parameter.name for parameter in function.parameters]
    declared = [f"{p.type} {p.name}" for p in function.parameters]
    described = ", ".join(f'{{"{p.name}", {p.use(handler)}}}' for p in function.parameters)
    probes = [] if row.probes in ("-", "any") else [f"CUDA_ERROR_{code}" for code in row.probes.split(",")]
    driver = f"real.{function.name}({', '.join(names)})"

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
    body = phases("__builtin_dwarf_cfa()", f"if (call.admit(handler)) call.answer({driver});")
    if row.role in RECORDED_AS and not function.has_32_bit_pointers:
        more = ["const void* frame", "recorder::CallRecord* begun", "std::optional<CUresult> made"]
        text += f"""[[gnu::noinline]] CUresult {function.name}_in_full({", ".join(declared + more)}) {{
  {phases("frame, begun", f"if (call.admit(handler) || made) call.answer(made ? *made : {driver});")}
}}
"""
        body = shortcut(index, function, row)
    return text + f"CUresult {function.name}_hook({', '.join(declared)}) {{\n  {body}\n}}\n"


def entry(index: int, function: Function, row: Row) -> str:
    start = f'"{function.name}", "{function.base_name}", reinterpret_cast<void**>(&real.{function.name})'
    if row.role == "hand":
        return f"    {{{start}, reinterpret_cast<void*>({row.handler}), Role::query}},\n"
    uses = [parameter.use(handler_of(function, row)) for parameter in function.parameters]
    last_place = {parameter.type: place for place, parameter in enumerate(function.parameters)}
    places = [
        last_place.get(kind, -1) for kind in ("CUstream", "CUevent", "CUcontext" * (row.role == "wait"))
    ]
    fields = [
        start,
        f"reinterpret_cast<void*>({function.name}_hook)",
        f"Role::{RECORDED_AS.get(row.role, row.role)}",
        function.name.endswith(("_ptsz", "_ptds")),
        f"CUDA_ERROR_{row.refusal}",
        row.probes == "any",
        f"kProbes{index}",
        f"kParameters{index}",
        sum(1 << place for place, use in enumerate(uses) if use.startswith("Use::handle")),
        "{" + ", ".join(map(str, places)) + "}",
        any(use.startswith("Use::returned_handle") for use in uses),
        '"' + ",".join(parameter.recorded_name() for parameter in function.parameters) + '"',
    ]
    texts = [str(field).lower() if isinstance(field, bool) else str(field) for field in fields]
    return "    {" + ", ".join(texts) + "},\n"


def hooks_source(functions: list[Function], rows: list[Row], header: str) -> str:
    entries = list(enumerate(zip(functions, rows)))
    codes = re.findall(r"\b(CUDA_SUCCESS|CUDA_ERROR_\w+)\s*=", header)
    cases = "".join(f'    case {code}: return "{code}";\n' for code in codes)
    return f"""{NOTICE}#include "intercept/driver/handlers.hpp"

namespace rollcage::intercept::driver {{

Functions real;
extern EntryPoint table[{len(functions)}];

namespace {{

using recorder::Role;
using tracker::Memory;
using Use = Parameter::Use;
{"".join(hook(index, *pair) for index, pair in entries if pair[1].role != "hand")}
}}  // namespace

EntryPoint table[{len(functions)}] = {{
{"".join(entry(index, *pair) for index, pair in entries)}}};

std::span<EntryPoint> entry_points() {{
  return table;
}}

std::string_view result_name(CUresult result) {{
  switch (result) {{
{cases}  }}
  return "an error of a newer driver";
}}

}}  // namespace rollcage::intercept::driver
"""


def functions_header(functions: list[Function]) -> str:
    members = "".join(f"  decltype(&::{function.name}) {function.name};\n" for function in functions)
    return f"""{NOTICE}#pragma once

{HEADERS}
namespace rollcage::intercept::driver {{

struct Functions {{
{members}}};

}}  // namespace rollcage::intercept::driver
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
    rows = match_rows(functions, read_table(arguments.table))
    arguments.out.mkdir(parents=True, exist_ok=True)
    write_if_changed(arguments.out / "driver_functions.hpp", functions_header(functions))
    write_if_changed(arguments.out / "driver_hooks.cpp", hooks_source(functions, rows, header))
    write_if_changed(arguments.out / "driver_stub.cpp", stub_source(functions))


if __name__ == "__main__":
    main()
