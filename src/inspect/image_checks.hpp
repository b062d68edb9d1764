#pragma once

#include <vector>

#include "formats/ptx.hpp"
#include "inspect/context.hpp"

// Frames and parameters of code that is past the optimiser.
namespace rollcage::inspect {

void check_ptx(const formats::PtxModule& module, const Context& context, std::vector<Concern>& concerns);
void check_cubin(const Unit& unit, const Context& context, std::vector<Concern>& concerns);

Concern huge_frame(std::string_view function, uint64_t bytes, const Context& context);
Concern huge_parameters(std::string_view kernel, uint64_t bytes, uint64_t limit);

}  // namespace rollcage::inspect
