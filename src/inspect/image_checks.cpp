#include "inspect/image_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "findings/catalogue/compilers.hpp"
#include "findings/catalogue/launches.hpp"
#include "formats/bytes.hpp"
#include "formats/cubin.hpp"
#include "formats/ptx.hpp"
#include "support/text.hpp"

namespace rollcage::inspect {
namespace {

// For each function, its own frame and those of the deepest chain of calls from it, recursion aside.
std::vector<uint64_t> stack_sizes(const std::vector<formats::PtxFunction>& functions) {
  std::unordered_map<std::string_view, size_t> defined;
  for (size_t index = 0; index < functions.size(); ++index) {
    if (!functions[index].body.empty()) defined.emplace(functions[index].name, index);
  }
  std::vector<uint64_t> stacks(functions.size());
  std::vector<bool> entered(functions.size());
  struct Visit {
    size_t function;
    size_t next_call = 0;
    uint64_t deepest = 0;
  };
  std::vector<Visit> path;
  for (size_t root = 0; root < functions.size(); ++root) {
    if (!entered[root]) path.push_back({root});
    while (!path.empty()) {
      Visit& visit = path.back();
      const formats::PtxFunction& function = functions[visit.function];
      entered[visit.function] = true;
      if (visit.next_call == function.callees.size()) {
        stacks[visit.function] = formats::saturating_add(function.local_bytes, visit.deepest);
        path.pop_back();
        continue;
      }
      const auto callee = defined.find(function.callees[visit.next_call]);
      if (callee != defined.end() && !entered[callee->second]) {
        path.push_back({callee->second});
        continue;
      }
      if (callee != defined.end()) visit.deepest = std::max(visit.deepest, stacks[callee->second]);
      ++visit.next_call;
    }
  }
  return stacks;
}

}  // namespace

Concern huge_frame(std::string_view function, uint64_t bytes, const Context& context) {
  const std::string name = support::shown_name(function);
  findings::Finding finding(findings::kHugeFrame, fmt::format("{} needs {} of local memory in every thread",
                                                              name, support::exact_size(bytes)));
  finding.add("limit", support::exact_size(context.limits.frame) + ", set by --frame-limit");
  finding.subject = "frame of " + name;
  return {Concern::Kind::warning, finding};
}

Concern huge_parameters(std::string_view kernel, uint64_t bytes, uint64_t limit) {
  return {Concern::Kind::rejection,
          {findings::kParameterLimit,
           fmt::format("{} takes {} of parameters, and a kernel can take {}", support::shown_name(kernel),
                       support::exact_size(bytes), support::with_commas(limit))}};
}

void check_ptx(const formats::PtxModule& module, const Context& context, std::vector<Concern>& concerns) {
  const std::vector<uint64_t> stacks = stack_sizes(module.functions);
  const bool has_kernel = std::ranges::any_of(module.functions, &formats::PtxFunction::kernel);
  const uint64_t most_parameters =
      formats::most_parameter_bytes(module.header.version, std::max(module.header.target.sm, context.sm));
  std::map<uint64_t, std::string_view> paths;
  for (const formats::PtxFile& file : module.files) paths.emplace(file.number, file.path);

  for (size_t index = 0; index < stacks.size(); ++index) {
    const formats::PtxFunction& function = module.functions[index];
    const auto report = [&](Concern concern) {
      if (function.line > 0 && paths.contains(function.file)) {
        concern.finding.add("source",
                            fmt::format("{}:{}", support::abbreviated(paths[function.file]), function.line));
      }
      concerns.push_back(std::move(concern));
    };
    // Without kernels the module is a library, any function of which may be called.
    if ((function.kernel || !has_kernel) && stacks[index] > context.limits.frame) {
      report(huge_frame(function.name, stacks[index], context));
    }
    if (function.kernel && function.parameter_bytes() > most_parameters) {
      report(huge_parameters(function.name, function.parameter_bytes(), most_parameters));
    }
  }
}

void check_cubin(const Unit& unit, const Context& context, std::vector<Concern>& concerns) {
  for (const formats::CubinSymbol& symbol : formats::cubin_symbols(unit.bytes)) {
    if (symbol.kernel && symbol.frame_bytes > context.limits.frame) {
      concerns.push_back(huge_frame(symbol.name, symbol.frame_bytes, context));
    }
  }
}

}  // namespace rollcage::inspect
