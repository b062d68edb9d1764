#include <fmt/core.h>

#include <algorithm>

#include "findings/catalogue/compilers.hpp"
#include "formats/bytes.hpp"
#include "formats/ir_tokens.hpp"
#include "inspect/image_checks.hpp"
#include "inspect/ir_checks.hpp"
#include "support/text.hpp"

namespace rollcage::inspect {
namespace {

// Sizes are cheap to read and liveness is not, so each check asks in that order.
class AggregateChecks {
 public:
  AggregateChecks(IrProgram& program, IrProgram::Function& function, const Context& context,
                  std::vector<Concern>& concerns)
      : program_(program),
        function_(function),
        layouts_(function.module->layouts),
        context_(context),
        concerns_(concerns) {}

  void run() {
    for (const formats::IrInstruction& instruction : function_.instructions) {
      if (instruction.opcode == "store") check_store(instruction);
      if (instruction.opcode == "call") check_call(instruction);
    }
    check_frame();
    if (function_.ir->kernel) check_parameters();
  }

 private:
  // One is enough for a function, and keeps the report short.
  void report_copy(const formats::IrInstruction& instruction, uint64_t bytes, const std::string& how) {
    if (bytes <= context_.limits.copy || copy_reported_ || !program_.is_live(function_, instruction)) return;
    copy_reported_ = true;
    findings::Finding finding(findings::kHugeCopy,
                              fmt::format("every thread of {} copies {} {}", function_.shown_name(),
                                          support::exact_size(bytes), how));
    locate(finding, function_, instruction);
    concerns_.push_back({Concern::Kind::warning, finding});
  }

  void check_store(const formats::IrInstruction& store) {
    std::string_view value = store.operands;
    if (value.starts_with("volatile")) value.remove_prefix(8);
    const uint64_t bytes = layouts_.of(value).size;
    // Storing a constant copies nothing.
    if (bytes > context_.limits.copy && formats::ir_last_group(formats::ir_list(value)[0]).starts_with('%')) {
      report_copy(store, bytes, "in one assignment");
    }
  }

  void check_call(const formats::IrInstruction& call) {
    if (is_memory_intrinsic(call.callee) && !call.callee.starts_with("llvm.memset") &&
        call.arguments.size() > 2) {
      const std::string_view length = formats::ir_last_group(call.arguments[2]);
      return report_copy(call, formats::leading_number(length).value_or(0), "in one assignment");
    }
    IrProgram::Function* callee = program_.resolve(function_, call.callee);
    for (size_t index = 0; index < call.arguments.size(); ++index) {
      const formats::IrLayout passed = layouts_.passed(call.arguments[index]);
      if (passed.size <= context_.limits.copy && passed.scalars <= context_.limits.argument) continue;
      if (callee && !program_.uses_parameter(*callee, index)) continue;
      // A `byval` pointer is copied in a loop, which costs the compiler nothing.
      const bool spelled_out = layouts_.of(call.arguments[index]).scalars > context_.limits.argument;
      if (spelled_out && callee && callee->ir->noinline && program_.has_kernel()) {
        return refuse(call, index, passed);
      }
      report_copy(call, passed.size,
                  "to pass them by value to " +
                      (call.callee.empty() ? "a function" : support::shown_name(call.callee)));
    }
  }

  void refuse(const formats::IrInstruction& call, size_t index, const formats::IrLayout& passed) {
    findings::Finding finding(findings::kHugeArgument,
                              fmt::format("{} passes {} by value as argument {} of the noinline function {}",
                                          function_.shown_name(), support::exact_size(passed.size), index + 1,
                                          support::shown_name(call.callee)));
    finding.add("scalars",
                fmt::format("{}, over the {} of --argument-limit", support::with_commas(passed.scalars),
                            support::with_commas(context_.limits.argument)));
    locate(finding, function_, call);
    concerns_.push_back({Concern::Kind::refusal, finding});
  }

  uint64_t allocated_bytes(const formats::IrInstruction& alloca) {
    const auto operands = formats::ir_list(alloca.operands);
    const bool counted = operands.size() > 1 && operands[1].starts_with('i');
    return formats::saturating_multiply(
        layouts_.of(alloca.operands).size,
        counted ? formats::leading_number(formats::ir_last_group(operands[1])).value_or(1) : 1);
  }

  // Each variable is judged alone, since those with separate lives can share their memory.
  void check_frame() {
    for (const formats::IrInstruction& instruction : function_.instructions) {
      const uint64_t bytes = instruction.opcode == "alloca" ? allocated_bytes(instruction) : 0;
      if (bytes <= context_.limits.frame || !program_.is_live(function_, instruction)) continue;
      concerns_.push_back(huge_frame(function_.ir->name, bytes, context_));
      return locate(concerns_.back().finding, function_, instruction);
    }
  }

  void check_parameters() {
    uint64_t bytes = 0;
    for (const std::string_view parameter : function_.ir->parameters) {
      const formats::IrLayout layout = layouts_.passed(parameter);
      bytes = formats::saturating_add(formats::align_up(bytes, layout.alignment), layout.size);
    }
    if (bytes <= formats::kMostParameterBytes) return;
    concerns_.push_back({Concern::Kind::warning,
                         huge_parameters(function_.ir->name, bytes, formats::kMostParameterBytes).finding});
    concerns_.back().finding.severity = findings::Severity::warning;
  }

  IrProgram& program_;
  IrProgram::Function& function_;
  formats::IrLayouts& layouts_;
  const Context& context_;
  std::vector<Concern>& concerns_;
  bool copy_reported_ = false;
};

// Outside LTO, libNVVM generates code for a visible function whether or not anything calls it. A parameter
// that is not even used costs far less for each scalar, hence the margin.
void check_exported_parameters(IrProgram::Module& module, const Context& context,
                               std::vector<Concern>& concerns) {
  constexpr uint64_t kMargin = 200;
  for (const formats::IrFunction& function : module.ir.functions) {
    if (function.body.empty() || function.discardable || function.kernel) continue;
    for (const std::string_view parameter : function.parameters) {
      const formats::IrLayout layout = module.layouts.of(parameter);
      if (layout.scalars / kMargin <= context.limits.argument) continue;
      findings::Finding finding(
          findings::kHugeArgument,
          fmt::format("{} takes {} by value, and is compiled even if unused because it is not internal",
                      support::shown_name(function.name), support::exact_size(layout.size)));
      finding.severity = findings::Severity::warning;
      concerns.push_back({Concern::Kind::warning, finding});
      break;
    }
  }
}

}  // namespace

void locate(findings::Finding& finding, IrProgram::Function& function,
            const formats::IrInstruction& instruction) {
  finding.add(findings::Detail::Kind::kernel, "function", function.shown_name());
  if (const auto source = function.module->source_lines.of(instruction.location)) {
    finding.add("source", support::abbreviated(source->file) + ":" + support::abbreviated(source->line));
  }
  finding.add("code", support::abbreviated(instruction.text));
}

void check_aggregates(IrProgram& program, const Context& context, std::vector<Concern>& concerns) {
  for (IrProgram::Function* function : program.reachable())
    AggregateChecks(program, *function, context, concerns).run();
  if (context.lto || std::ranges::count(concerns, Concern::Kind::refusal, &Concern::kind) > 0) return;
  for (IrProgram::Module& module : program.modules()) check_exported_parameters(module, context, concerns);
}

}  // namespace rollcage::inspect
