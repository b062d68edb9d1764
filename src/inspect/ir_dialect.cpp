#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "findings/catalogue/compilers.hpp"
#include "formats/bytes.hpp"
#include "formats/ir_tokens.hpp"
#include "inspect/ir_checks.hpp"
#include "support/text.hpp"

namespace rollcage::inspect {
namespace {

// Words that LLVM 7 cannot parse.
constexpr std::string_view kNewerWords[] = {
    "ptr",      "freeze",      "poison",     "fneg",       "bfloat",    "noundef",        "immarg",
    "nofree",   "nosync",      "willreturn", "nocallback", "nomerge",   "mustprogress",   "memory",
    "captures", "nofpclass",   "range",      "disjoint",   "nneg",      "dead_on_unwind", "writable",
    "samesign", "initializes", "splat",      "nusw",       "noprofile", "elementtype",    "allockind"};

// And those that LLVM 3.4 cannot parse either.
constexpr std::string_view kLlvm7Words[] = {"source_filename", "writeonly", "speculatable", "dso_local",
                                            "local_unnamed_addr"};

void check_version(const IrProgram::Module& module, const Context& context, std::vector<Concern>& concerns) {
  const formats::Version stated = module.ir.version ? module.ir.version : formats::Version{1, 0};
  const formats::Version taken = context.ir_version;
  const bool fits = taken                    ? stated.major == taken.major && stated <= taken
                    : module.ir.old_spelling ? stated < kFirstLlvm7Ir
                                             : module.ir.version && stated <= formats::Version{2, 0};
  if (fits) return;
  concerns.push_back(
      {Concern::Kind::rejection,
       {findings::kIrVersion,
        fmt::format("{} {}, and {}", support::abbreviated(module.name),
                    module.ir.version ? "is NVVM IR " + stated.text() : "states no NVVM IR version",
                    taken ? "this libNVVM takes " + taken.text() : "libNVVM from CUDA 12 on takes 2.0")}});
}

// The first token that the compiler's parser does not know, or nothing.
std::string_view first_newer_word(std::string_view text, bool llvm_3) {
  std::unordered_set<std::string_view> words(std::begin(kNewerWords), std::end(kNewerWords));
  if (llvm_3) words.insert(std::begin(kLlvm7Words), std::end(kLlvm7Words));
  formats::IrTokens tokens(formats::without_byte_order_mark(text));
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token[0] < 'a') continue;
    const bool typed_attribute = (token == "byval" || token == "sret") && tokens.peek() == "(";
    // Before a colon it is a label or a field of metadata.
    if (typed_attribute || (words.contains(token) && tokens.peek() != ":")) return token;
  }
  return {};
}

void check_syntax(const IrProgram::Module& module, const Context& context, std::vector<Concern>& concerns) {
  const std::string_view text = module.ir.text;
  const bool llvm_3 = reads_as_llvm_3(module.ir, context);
  const std::string_view word = first_newer_word(text, llvm_3);
  if (word.empty()) return;
  findings::Finding finding(
      findings::kIrDialect,
      fmt::format("{} uses `{}{}`, which libNVVM cannot parse {}", support::abbreviated(module.name), word,
                  word == "byval" || word == "sret" ? "(<type>)" : "",
                  llvm_3 ? "before CUDA 11.2" : "below compute_100"));
  const std::string_view before = text.substr(0, word.data() - text.data());
  const char line_end = before.find('\n') == before.npos ? '\r' : '\n';
  const std::string_view line = formats::without_byte_order_mark(text.substr(before.rfind(line_end) + 1));
  finding.add(
      "line",
      fmt::format("{}: {}", std::ranges::count(before, line_end) + 1,
                  support::abbreviated(formats::until_nul(line.substr(0, line.find_first_of("\r\n"))))));
  concerns.push_back({Concern::Kind::rejection, finding});
}

}  // namespace

bool reads_as_llvm_3(const formats::IrModule& module, const Context& context) {
  if (context.ir_version) return context.ir_version < kFirstLlvm7Ir;
  return module.old_spelling || (module.version && module.version < kFirstLlvm7Ir);
}

bool reads_as_old_llvm(const Context& context) {
  return context.sm < 100;
}

void check_dialect(IrProgram& program, const Context& context, std::vector<Concern>& concerns) {
  for (const IrProgram::Module& module : program.modules()) {
    check_version(module, context, concerns);
    if (reads_as_old_llvm(context)) check_syntax(module, context, concerns);
  }
}

}  // namespace rollcage::inspect
