#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/ir.hpp"
#include "formats/ir_layout.hpp"
#include "formats/ir_source.hpp"
#include "inspect/context.hpp"

namespace rollcage::inspect {

// The IR modules of one compile, linked by name, and which of their code is not plainly dead.
class IrProgram {
 public:
  struct Function;

  struct Module {
    Module(const Unit& unit)
        : name(unit.name), ir(formats::read_ir(unit.bytes)), layouts(ir), source_lines(ir) {}
    Module(const Module&) = delete;

    std::string_view name;
    formats::IrModule ir;
    formats::IrLayouts layouts;
    formats::IrSourceLines source_lines;
    std::unordered_map<std::string_view, Function*> defined;
  };

  struct Function {
    Module* module;
    const formats::IrFunction* ir;
    // Those of the blocks that can be reached; filled in only for a function that can be.
    std::vector<formats::IrInstruction> instructions;

    bool reached = false;
    bool analysed = false;
    std::vector<bool> live;             // by instruction
    std::vector<bool> parameters_used;  // empty until the analysis is over
    std::string shown;

    // Made once, since a name can be long and have many findings.
    const std::string& shown_name();
  };

  explicit IrProgram(std::span<const Unit> units);

  std::deque<Module>& modules() { return modules_; }
  // From the kernels or, where there is none, from every function that others can call.
  const std::vector<Function*>& reachable() const { return reachable_; }
  bool has_kernel() const { return has_kernel_; }

  // Null if the program does not define it.
  Function* resolve(const Function& caller, std::string_view name) const;

  // Whether an instruction can have an effect, and whether a parameter can. Both err towards yes.
  bool is_live(Function& function, const formats::IrInstruction& instruction);
  bool uses_parameter(Function& function, size_t index);

 private:
  void reach(Function* function);
  void analyse(Function& function);

  std::deque<Module> modules_;
  std::deque<Function> functions_;
  std::unordered_map<std::string_view, Function*> defined_;
  std::vector<Function*> reachable_;
  bool has_kernel_ = false;
  int depth_ = 0;
};

// llvm.memset, llvm.memcpy or llvm.memmove of any types, but none of their variants.
bool is_memory_intrinsic(std::string_view name);

}  // namespace rollcage::inspect
