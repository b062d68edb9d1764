#include "inspect/defects.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <unordered_set>

#include "findings/catalogue/compilers.hpp"
#include "formats/bytes.hpp"
#include "formats/cubin.hpp"
#include "formats/edits.hpp"
#include "formats/ir.hpp"
#include "formats/ir_tokens.hpp"
#include "formats/limits.hpp"
#include "formats/ptx.hpp"
#include "formats/ptx_tokens.hpp"
#include "inspect/grid_barrier.hpp"
#include "inspect/ir_checks.hpp"
#include "support/digest.hpp"
#include "support/text.hpp"

namespace rollcage::inspect {
namespace {

// Where a defect would strike, as the edits that avoid it. There are none if it would not.
struct Sighting {
  std::string message;
  std::vector<formats::Edit> edits;
};

std::string shortened_path(std::string_view path) {
  // Cut between letters, so as to split neither an escape nor a character of several bytes.
  std::string_view head = path.substr(0, 60);
  std::string_view tail = path.substr(path.size() - std::min<size_t>(path.size(), 100));
  const auto special = [](char letter) { return letter == '\\' || letter & 0x80; };
  head = head.substr(0, std::find_if(head.begin(), head.end(), special) - head.begin());
  tail.remove_prefix(tail.rend() - std::find_if(tail.rbegin(), tail.rend(), special));
  return fmt::format("{}...{}...{}", head, support::digest(path).hex(), tail);
}

std::string_view longest_place(const std::vector<formats::Edit>& edits) {
  const auto size = [](const formats::Edit& edit) { return edit.place.size(); };
  return edits.empty() ? "" : std::ranges::max_element(edits, {}, size)->place;
}

// A cubin that is linked with repaired PTX must agree with it. Each name keeps its place in the table.
void shorten_cubin_names(std::string_view cubin, size_t limit, std::vector<formats::Edit>& edits) {
  for (const std::string_view table : formats::cubin_string_tables(cubin)) {
    for (const std::string_view entry : support::split(table, '\0')) {
      const std::string_view name = entry.substr(entry.rfind('.') + 1);
      if (name.size() <= limit) continue;
      edits.push_back({name, shortened_name(name)});
      edits.back().replacement.resize(name.size());
    }
  }
}

// LTO-IR reaches the linker as bitcode, so this is the last chance to rename.
void shorten_ir_names(std::string_view text, size_t limit, std::vector<formats::Edit>& edits) {
  formats::IrTokens tokens(text);
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token[0] != '@' && token[0] != '$') continue;
    const std::string_view name = formats::ir_name(token);
    if (name.size() > limit && name.find('\\') == name.npos) edits.push_back({name, shortened_name(name)});
  }
}

Sighting long_identifiers(std::string_view bytes, const Context& context) {
  std::vector<formats::Edit> edits;
  if (!context.overruns_on_long_names()) return {};
  if (formats::looks_like_ptx(bytes)) {
    for (const std::string_view name : formats::long_ptx_names(bytes, context.limits.name)) {
      edits.push_back({name, shortened_name(name)});
    }
  } else if (formats::looks_like_cubin(bytes)) {
    shorten_cubin_names(bytes, context.limits.name, edits);
  } else if (context.lto && formats::looks_like_ir(bytes)) {
    shorten_ir_names(bytes, context.limits.name, edits);
  }
  const std::string_view name = longest_place(edits);
  return {fmt::format("the name {}... has {} characters, and compilers before CUDA 12.6 can hold {}",
                      name.substr(0, 40), support::with_commas(name.size()),
                      support::with_commas(context.limits.name)),
          std::move(edits)};
}

// The long strings that follow `directive` and a number.
void shorten_paths_after(std::string_view directive, std::string_view text, size_t limit,
                         std::vector<formats::Edit>& edits) {
  for (size_t at = text.find(directive); at != text.npos; at = text.find(directive, at)) {
    at = text.find_first_not_of(" \t0123456789", at + directive.size());
    if (at == text.npos || text[at] != '"') continue;
    const size_t end = text.find_first_of("\"\n", at + 1);
    if (end == text.npos) return;
    const std::string_view path = text.substr(at + 1, end - at - 1);
    if (text[end] == '"' && path.size() > limit) edits.push_back({path, shortened_path(path)});
    at = end;
  }
}

// In IR the path is split between these two fields.
void shorten_ir_paths(std::string_view text, size_t limit, std::vector<formats::Edit>& edits) {
  for (size_t at = text.find("!DIFile("); at != text.npos; at = text.find("!DIFile(", at)) {
    formats::IrTokens tokens(text.substr(at + 7));
    const std::string_view fields = tokens.next_group();
    at += fields.size();
    std::vector<std::string_view> parts;
    size_t length = 0;
    for (const std::string_view field : formats::ir_list(formats::ir_inside(fields))) {
      if (!field.starts_with("filename") && !field.starts_with("directory")) continue;
      parts.push_back(formats::ir_name(formats::ir_last_group(field)));
      length += parts.back().size();
    }
    for (const std::string_view part : parts) {
      if (length >= limit && part.size() > limit / 4) edits.push_back({part, shortened_path(part)});
    }
  }
}

// Nearly free, which matters because all PTX passes through here.
bool has_long_line(std::string_view text, size_t limit) {
  for (size_t start = 0; text.size() - start > limit;) {
    const size_t newline = text.substr(start, limit).rfind('\n');
    if (newline == text.npos) return true;
    start += newline + 1;
  }
  return false;
}

// A string of PTX may run over many short lines.
bool has_open_quote_on_a_line(std::string_view text) {
  for (size_t at = text.find('"'); at != text.npos; at = text.find('"', at + 1)) {
    at = text.find_first_of("\"\n", at + 1);
    if (at == text.npos || text[at] == '\n') return true;
  }
  return false;
}

Sighting long_paths(std::string_view bytes, const Context& context) {
  const size_t limit = context.limits.path;
  std::vector<formats::Edit> edits;
  const bool is_ptx = formats::looks_like_ptx(bytes);
  if (!has_long_line(bytes, limit) && !(is_ptx && has_open_quote_on_a_line(bytes))) return {};
  if (is_ptx) {
    for (const formats::PtxFile& file : formats::read_ptx(bytes).files) {
      if (file.path.size() > limit) edits.push_back({file.path, shortened_path(file.path)});
    }
  } else if (context.lto && formats::looks_like_ir(bytes)) {
    shorten_ir_paths(bytes, limit, edits);
  } else if (context.line_table && bytes.find("__FILE__") == bytes.npos) {
    shorten_paths_after("#line", bytes, limit, edits);
    shorten_paths_after("# ", bytes, limit, edits);
  }
  const std::string_view path = longest_place(edits);
  return {fmt::format("the source path {}... has {} characters, and the assembler can hold {}",
                      path.substr(0, 40), support::with_commas(path.size()), support::with_commas(limit)),
          std::move(edits)};
}

// Takes the `align N` off a pointer operand; the old form has no place for it.
uint64_t take_alignment(std::string_view operand, std::vector<formats::Edit>& edits) {
  formats::IrTokens tokens(operand);
  for (std::string_view group = tokens.next_group(); !group.empty(); group = tokens.next_group()) {
    if (group != "align") continue;
    const std::string_view number = tokens.next();
    edits.push_back({formats::spanning(group, number), ""});
    return formats::leading_number(number).value_or(1);
  }
  return 1;
}

Sighting newer_intrinsics(std::string_view bytes, const Context& context) {
  if (context.ir_version >= kFirstLlvm7Ir || !formats::looks_like_ir(bytes)) return {};
  if (bytes.find("llvm.mem") == bytes.npos) return {};
  const formats::IrModule module = formats::read_ir(bytes);
  if (!reads_as_llvm_3(module, context)) return {};

  Sighting sighting;
  std::unordered_set<std::string_view> newer;
  for (const formats::IrFunction& function : module.functions) {
    if (!is_memory_intrinsic(function.name) || function.parameters.size() != 4) continue;
    newer.insert(function.name);
    for (const std::string_view parameter : function.parameters) take_alignment(parameter, sighting.edits);
    sighting.edits.push_back({function.parameters[3].substr(0, 0), "i32, "});
  }
  for (const formats::IrFunction& function : module.functions) {
    for (const formats::IrInstruction& call : formats::read_instructions(function)) {
      if (!newer.contains(call.callee) || call.arguments.size() != 4) continue;
      uint64_t alignment = take_alignment(call.arguments[0], sighting.edits);
      if (!call.callee.starts_with("llvm.memset")) {
        alignment = std::min(alignment, take_alignment(call.arguments[1], sighting.edits));
      }
      sighting.edits.push_back({call.arguments[3].substr(0, 0), fmt::format("i32 {}, ", alignment)});
      // The callee's type, where the call spells it out.
      formats::IrTokens tokens(call.operands);
      for (auto group = tokens.next_group(); !group.empty() && group[0] != '@'; group = tokens.next_group()) {
        const auto types = formats::ir_list(group[0] == '(' ? formats::ir_inside(group) : "");
        if (types.size() == 4) sighting.edits.push_back({types[3].substr(0, 0), "i32, "});
      }
      sighting.message = fmt::format("{} is called with 4 arguments, and libNVVM before CUDA 11.2 needs 5",
                                     support::shown_name(call.callee));
    }
  }
  // A declaration alone does no harm.
  return sighting.message.empty() ? Sighting{} : sighting;
}

// "i32 i64 i32" for `declare i32 @f(i64 %a, i32 %b)`.
std::string declared_types(const formats::IrFunction& function) {
  std::string_view result;
  formats::IrTokens tokens(function.text);
  for (auto token = tokens.next(); !token.empty() && token[0] != '@'; token = tokens.next()) result = token;
  std::string types(result);
  for (const std::string_view parameter : function.parameters)
    types += fmt::format(" {}", formats::IrTokens(parameter).next());
  return types;
}

Sighting grid_syncs(std::string_view bytes, const Context& context) {
  if (!context.may_be_dumped || bytes.find(kGridSync) == bytes.npos || !formats::looks_like_ir(bytes) ||
      bytes.find(kOwnGridSync) != bytes.npos) {
    return {};
  }
  const formats::IrModule module = formats::read_ir(bytes);
  const auto declared = std::ranges::find(module.functions, kGridSync, &formats::IrFunction::name);
  if (declared == module.functions.end() || !declared->body.empty() ||
      declared_types(*declared) != kGridSyncTypes)
    return {};
  std::vector<formats::Edit> edits;
  for (const formats::IrFunction& function : module.functions) {
    for (const formats::IrInstruction& call : formats::read_instructions(function)) {
      if (call.callee == kGridSync)
        edits.push_back({call.callee.substr(0, 0), std::string(kOwnGridSyncPrefix)});
      // A barrier over several GPUs is another matter.
      if (call.callee == "cudaCGGetIntrinsicHandle" &&
          call.arguments != std::vector<std::string_view>{"i32 1"})
        return {};
    }
  }
  if (edits.empty()) return {};
  // Before a final NUL, and with every line keeping its number.
  edits.push_back({bytes.substr(bytes.find_last_not_of('\0') + 1, 0), std::string(kOwnGridSync)});
  return {"grid.sync() waits in the driver's own device code, where a GPU core dump stalls",
          std::move(edits)};
}

struct Defect {
  const findings::Rule& rule;
  Sighting (*find)(std::string_view bytes, const Context&);
  std::string_view repair;
};

constexpr Defect kDefects[] = {
    {findings::kLongIdentifier, long_identifiers,
     "long names were shortened; lookups by the full name still work"},
    {findings::kLongPath, long_paths, "the middle of the path was left out"},
    {findings::kNewerIntrinsic, newer_intrinsics, "the calls were rewritten in the older form"},
    {findings::kGridSyncInDriver, grid_syncs, "a barrier was compiled into the kernel instead"},
};

}  // namespace

std::vector<Concern> find_defects(const Unit& unit, const Context& context) {
  std::vector<Concern> concerns;
  for (const Defect& defect : kDefects) {
    Sighting sighting = defect.find(unit.bytes, context);
    if (sighting.edits.empty()) continue;
    concerns.push_back({Concern::Kind::hazard, {defect.rule, std::move(sighting.message)}});
  }
  return concerns;
}

std::vector<findings::Finding> repair_defects(std::string& bytes, const Context& context) {
  std::vector<findings::Finding> repairs;
  if (bytes.size() > formats::size_limit(bytes)) return repairs;
  for (const Defect& defect : kDefects) {
    Sighting sighting = defect.find(bytes, context);
    // Nesting takes a pass over the text to learn, which sound code is spared.
    if (sighting.edits.empty() || !formats::check_limits(bytes)) continue;
    bytes = formats::apply_edits(bytes, std::move(sighting.edits));
    findings::Finding& finding = repairs.emplace_back(defect.rule, std::move(sighting.message));
    finding.severity = findings::Severity::repair;
    finding.outcome = defect.repair;
  }
  return repairs;
}

std::string shortened_name(std::string_view name) {
  return fmt::format("{}_{}", name.substr(0, 96), support::digest(name).hex());
}

std::optional<findings::Finding> repair_source_name(std::string& name, const Context& context) {
  if (name.size() <= context.limits.path) return std::nullopt;
  std::string directive = "#line 1 \"" + name + "\"";
  std::vector<findings::Finding> repairs = repair_defects(directive, context);
  if (repairs.empty()) return std::nullopt;
  name = shortened_path(name);
  return std::move(repairs[0]);
}

}  // namespace rollcage::inspect
