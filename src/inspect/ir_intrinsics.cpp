#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "findings/catalogue/compilers.hpp"
#include "formats/ir_tokens.hpp"
#include "inspect/ir_checks.hpp"
#include "support/text.hpp"

namespace rollcage::inspect {
namespace {

// Forms are separated by '|'. A letter stands for an argument: p a pointer, b an i1, c an i8, i any integer,
// v any value that is no pointer.
struct Signature {
  std::string_view names;
  std::string_view forms;
};

constexpr Signature kSignatures[] = {
    {"memset", "pcib|pciib"},
    {"memcpy memmove", "ppib|ppiib"},
    {"lifetime.start lifetime.end", "ip"},
    {"sqrt fabs floor ceil trunc rint nearbyint round ctpop bswap bitreverse", "v"},
    {"ctlz cttz", "v|vb"},
    {"minnum maxnum copysign expect sadd.with.overflow uadd.with.overflow ssub.with.overflow "
     "usub.with.overflow smul.with.overflow umul.with.overflow",
     "vv"},
    {"fma fmuladd", "vvv"},
    {"assume", "b"},
    {"trap donothing nvvm.barrier0 nvvm.read.ptx.sreg.tid.x nvvm.read.ptx.sreg.tid.y "
     "nvvm.read.ptx.sreg.tid.z "
     "nvvm.read.ptx.sreg.ntid.x nvvm.read.ptx.sreg.ntid.y nvvm.read.ptx.sreg.ntid.z "
     "nvvm.read.ptx.sreg.ctaid.x "
     "nvvm.read.ptx.sreg.ctaid.y nvvm.read.ptx.sreg.ctaid.z nvvm.read.ptx.sreg.nctaid.x "
     "nvvm.read.ptx.sreg.nctaid.y nvvm.read.ptx.sreg.nctaid.z nvvm.read.ptx.sreg.warpsize",
     ""},
};

// Unknown to LLVM 7, which takes them for ordinary external functions.
constexpr std::string_view kNewerIntrinsics = "smax smin umax umin abs";

// "llvm.memset.p0i8.i64" without its prefix and its types.
std::string_view base_name(std::string_view name) {
  name.remove_prefix(5);
  for (size_t dot = name.rfind('.'); dot != name.npos; dot = name.rfind('.')) {
    const std::string_view last = name.substr(dot + 1);
    const bool type = last.size() > 1 && std::string_view("ifpv").find(last[0]) != last.npos &&
                      last[1] >= '0' && last[1] <= '9';
    if (!type) break;
    name = name.substr(0, dot);
  }
  return name;
}

bool fits_letter(char letter, std::string_view argument, formats::IrLayouts& layouts) {
  const bool pointer = layouts.of(argument).pointer;
  const std::string_view type = formats::IrTokens(argument).next();
  if (pointer || letter == 'p') return pointer && letter == 'p';
  return letter == 'v' || (letter == 'i' && type.starts_with('i')) || type == (letter == 'b' ? "i1" : "i8");
}

bool fits_signature(const formats::IrInstruction& call, std::string_view forms, formats::IrLayouts& layouts) {
  if (forms.empty()) return call.arguments.empty();
  return std::ranges::any_of(support::split(forms, '|'), [&](std::string_view form) {
    return std::ranges::equal(form, call.arguments, [&](char letter, std::string_view argument) {
      return fits_letter(letter, argument, layouts);
    });
  });
}

std::string describe_forms(std::string_view forms) {
  std::vector<std::string> described;
  for (const std::string_view form : support::split(forms, '|')) {
    std::vector<std::string> words;
    for (const char letter : form) {
      constexpr std::string_view kWords[] = {"pointer", "i1", "i8", "integer", "value"};
      words.emplace_back(kWords[std::string_view("pbciv").find(letter)]);
    }
    described.push_back("(" + support::join(words, ", ") + ")");
  }
  return described.empty() ? "no arguments" : support::join(described, " or ");
}

}  // namespace

void check_intrinsics(IrProgram& program, const Context& context, std::vector<Concern>& concerns) {
  // Every call agrees with the declaration, or the module does not parse; one of each is enough.
  std::set<std::pair<const IrProgram::Module*, std::string_view>> seen;
  bool calls_newer_form = false;
  for (IrProgram::Function* function : program.reachable()) {
    for (const formats::IrInstruction& call : function->instructions) {
      if (!call.callee.starts_with("llvm.") || !seen.emplace(function->module, call.callee).second) continue;
      const std::string_view name = base_name(call.callee);
      const auto report = [&](Concern::Kind kind, findings::Finding finding) {
        finding.severity = findings::Severity::warning;
        locate(finding, *function, call);
        concerns.push_back({kind, std::move(finding)});
      };
      if (reads_as_old_llvm(context) && support::is_among(name, kNewerIntrinsics) &&
          program.is_live(*function, call)) {
        report(Concern::Kind::warning,
               {findings::kIrDialect,
                fmt::format("{} is unknown to libNVVM below compute_100, and stays unresolved",
                            support::shown_name(call.callee))});
      }
      calls_newer_form |=
          is_memory_intrinsic(call.callee) && call.arguments.size() == 4 && program.is_live(*function, call);
      for (const Signature& signature : kSignatures) {
        if (!support::is_among(name, signature.names) ||
            fits_signature(call, signature.forms, function->module->layouts))
          continue;
        report(Concern::Kind::hazard,
               {findings::kIntrinsicSignature,
                fmt::format("{} is called with the wrong arguments; it takes {}",
                            support::shown_name(call.callee), describe_forms(signature.forms))});
      }
    }
  }
  for (Concern& concern : concerns) {
    if (calls_newer_form && concern.finding.rule == findings::kNewerIntrinsic.id)
      concern.kind = Concern::Kind::certainty;
  }
}

}  // namespace rollcage::inspect
