#include "inspect/ir_program.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "formats/bytes.hpp"
#include "formats/ir_tokens.hpp"
#include "support/text.hpp"

namespace rollcage::inspect {
namespace {

using formats::IrInstruction;

template <class Visit>
void for_each_name(std::string_view text, char sigil, Visit visit) {
  formats::IrTokens tokens(text);
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token[0] == sigil) visit(formats::ir_name(token));
  }
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

// The operands of a branch that can be taken.
std::string_view branch_targets(const IrInstruction& branch) {
  const auto operands = formats::ir_list(branch.operands);
  if (branch.opcode != "br" || operands.size() < 3) return branch.operands;
  const std::string_view condition = formats::ir_last_group(operands[0]);
  if (is_one_of(condition, {"true", "1"})) return operands[1];
  return is_one_of(condition, {"false", "0"}) ? operands[2] : branch.operands;
}

// Keeps everything if a block's name is implicit, as in the output of old versions of LLVM.
std::vector<IrInstruction> without_dead_blocks(std::vector<IrInstruction> all) {
  std::unordered_map<std::string_view, size_t> labels;
  for (size_t index = 0; index < all.size(); ++index) {
    if (all[index].opcode.empty()) labels.emplace(all[index].result, index);
  }
  std::vector<bool> reached(all.size());
  bool followed = true;
  for (std::vector<size_t> pending{0}; !pending.empty();) {
    const size_t start = pending.back();
    pending.pop_back();
    for (size_t at = start; at < all.size() && !reached[at] && (at == start || !all[at].opcode.empty());
         ++at) {
      reached[at] = true;
      if (!is_one_of(all[at].opcode, {"br", "switch", "indirectbr"})) continue;
      for (const std::string_view target : formats::ir_targets(branch_targets(all[at]))) {
        const auto label = labels.find(formats::ir_name(target));
        followed &= label != labels.end();
        if (followed) pending.push_back(label->second);
      }
    }
  }
  if (!followed) return all;
  std::vector<IrInstruction> kept;
  for (size_t index = 0; index < all.size(); ++index) {
    if (reached[index] && !all[index].opcode.empty()) kept.push_back(std::move(all[index]));
  }
  return kept;
}

// The pointer operand that an instruction writes through, or derives its result from.
std::string_view pointer_operand(const IrInstruction& instruction) {
  if (is_memory_intrinsic(instruction.callee))
    return instruction.arguments.empty() ? "" : instruction.arguments[0];
  const auto operands = formats::ir_list(instruction.operands);
  if (operands.empty()) return {};
  if (instruction.opcode == "store") return operands.size() > 1 ? operands[1] : "";
  if (instruction.opcode == "getelementptr") {
    // Since LLVM 3.7 a bare type comes first.
    const bool typed = operands.size() > 1 && formats::IrTokens(operands[1]).next() != "i32" &&
                       formats::IrTokens(operands[1]).next() != "i64";
    return operands[typed || (operands.size() > 1 && operands[1].find('*') != operands[1].npos) ? 1 : 0];
  }
  formats::IrTokens tokens(operands[0]);
  std::string_view value;
  for (auto group = tokens.next_group(); !group.empty() && group != "to"; group = tokens.next_group())
    value = group;
  return value;
}

bool is_marker(std::string_view callee) {
  return callee.starts_with("llvm.lifetime.") || callee.starts_with("llvm.dbg.");
}

// Mark and sweep. A write to a local variable counts only once something reads that variable.
class Liveness {
 public:
  Liveness(IrProgram& program, IrProgram::Function& function) : program_(program), function_(function) {
    const auto& instructions = function.instructions;
    function.live.assign(instructions.size(), false);
    for (size_t index = 0; index < instructions.size(); ++index) note(instructions[index], index);
    while (!pending_.empty()) {
      const size_t index = pending_.back();
      pending_.pop_back();
      use_operands(instructions[index]);
    }
  }

  std::vector<bool> parameters_used() const {
    std::vector<bool> used;
    size_t unnamed = 0;
    for (const std::string_view parameter : function_.ir->parameters) {
      const std::string_view token = formats::ir_parameter_name(parameter);
      const std::string name = token.empty() ? std::to_string(unnamed) : std::string(formats::ir_name(token));
      if (name == std::to_string(unnamed)) ++unnamed;
      used.push_back(used_.contains(name));
    }
    return used;
  }

 private:
  void note(const IrInstruction& instruction, size_t index) {
    const std::string_view opcode = instruction.opcode;
    if (!instruction.result.empty()) definitions_.emplace(instruction.result, index);
    const auto local = [&] {
      return locals_.find(formats::ir_name(formats::ir_last_group(pointer_operand(instruction))));
    };
    if (opcode == "alloca") {
      locals_.emplace(instruction.result, index);
    } else if (is_one_of(opcode, {"bitcast", "addrspacecast", "getelementptr"})) {
      if (const auto source = local(); source != locals_.end())
        locals_.emplace(instruction.result, source->second);
    } else if (instruction.operands.starts_with("volatile")) {
      mark(index);
    } else if (opcode == "store" || is_memory_intrinsic(instruction.callee)) {
      const auto target = local();
      if (target == locals_.end()) return mark(index);
      writes_[target->second].push_back(index);
    } else if (instruction.result.empty() || is_one_of(opcode, {"call", "atomicrmw", "cmpxchg"})) {
      if (!is_marker(instruction.callee)) mark(index);
    }
  }

  void mark(size_t index) {
    if (function_.live[index]) return;
    function_.live[index] = true;
    pending_.push_back(index);
  }

  void use(std::string_view text) {
    for_each_name(text, '%', [&](std::string_view name) {
      if (!used_.insert(name).second) return;
      const auto definition = definitions_.find(name);
      if (definition == definitions_.end()) return;
      mark(definition->second);
      if (const auto writes = writes_.find(definition->second); writes != writes_.end()) {
        for (const size_t write : writes->second) mark(write);
      }
    });
  }

  void use_operands(const IrInstruction& instruction) {
    IrProgram::Function* callee = program_.resolve(function_, instruction.callee);
    if (!callee) return use(instruction.operands);
    for (size_t index = 0; index < instruction.arguments.size(); ++index) {
      if (program_.uses_parameter(*callee, index)) use(instruction.arguments[index]);
    }
  }

  IrProgram& program_;
  IrProgram::Function& function_;
  std::unordered_map<std::string_view, size_t> definitions_;
  std::unordered_map<std::string_view, size_t> locals_;     // pointer to the alloca that it is within
  std::unordered_map<size_t, std::vector<size_t>> writes_;  // by alloca
  std::unordered_set<std::string_view> used_;
  std::vector<size_t> pending_;
};

}  // namespace

bool is_memory_intrinsic(std::string_view name) {
  return name.starts_with("llvm.memset.p") || name.starts_with("llvm.memcpy.p") ||
         name.starts_with("llvm.memmove.p");
}

const std::string& IrProgram::Function::shown_name() {
  if (shown.empty()) shown = support::shown_name(ir->name);
  return shown;
}

IrProgram::IrProgram(std::span<const Unit> units) {
  for (const Unit& unit : units) {
    Module& module = modules_.emplace_back(unit);
    for (const formats::IrFunction& ir : module.ir.functions) {
      if (ir.body.empty() || ir.name.empty()) continue;
      Function& function = functions_.emplace_back(Function{&module, &ir});
      module.defined.emplace(ir.name, &function);
      defined_.emplace(ir.name, &function);
      has_kernel_ |= ir.kernel;
    }
  }
  for (Function& function : functions_) {
    if (has_kernel_ ? function.ir->kernel : !function.ir->discardable) reach(&function);
  }
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is walked
  for (size_t index = 0; index < reachable_.size(); ++index) {
    Function& function = *reachable_[index];
    function.instructions = without_dead_blocks(formats::read_instructions(*function.ir));
    for (const IrInstruction& instruction : function.instructions) {
      if (instruction.operands.find('@') == std::string_view::npos) continue;
      for_each_name(instruction.operands, '@',
                    [&](std::string_view name) { reach(resolve(function, name)); });
    }
  }
}

void IrProgram::reach(Function* function) {
  if (!function || function->reached) return;
  function->reached = true;
  reachable_.push_back(function);
}

IrProgram::Function* IrProgram::resolve(const Function& caller, std::string_view name) const {
  for (const auto* scope : {&std::as_const(caller.module->defined), &defined_}) {
    if (const auto entry = scope->find(name); entry != scope->end()) return entry->second;
  }
  return nullptr;
}

void IrProgram::analyse(Function& function) {
  if (std::exchange(function.analysed, true)) return;
  ++depth_;
  function.parameters_used = Liveness(*this, function).parameters_used();
  --depth_;
}

bool IrProgram::is_live(Function& function, const IrInstruction& instruction) {
  analyse(function);
  return function.live[&instruction - function.instructions.data()];
}

bool IrProgram::uses_parameter(Function& function, size_t index) {
  // We are on the program's stack, which may be small.
  constexpr int kDeepestAnalysis = 32;
  if (depth_ < kDeepestAnalysis) analyse(function);
  return index >= function.parameters_used.size() || function.parameters_used[index];
}

}  // namespace rollcage::inspect
