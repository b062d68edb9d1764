#pragma once

#include <vector>

#include "inspect/context.hpp"
#include "inspect/ir_program.hpp"

namespace rollcage::inspect {

// The IR version of CUDA 11.2, whose libNVVM moved from LLVM 3.4 to LLVM 7.
inline constexpr formats::Version kFirstLlvm7Ir{1, 6};

bool reads_as_llvm_3(const formats::IrModule& module, const Context& context);
// Whether libNVVM will read the module with LLVM 7 or older, as it does below compute_100.
bool reads_as_old_llvm(const Context& context);

void check_dialect(IrProgram& program, const Context& context, std::vector<Concern>& concerns);
void check_intrinsics(IrProgram& program, const Context& context, std::vector<Concern>& concerns);
void check_aggregates(IrProgram& program, const Context& context, std::vector<Concern>& concerns);

// Adds the function, the source line if it is known, and the instruction.
void locate(findings::Finding& finding, IrProgram::Function& function,
            const formats::IrInstruction& instruction);

}  // namespace rollcage::inspect
