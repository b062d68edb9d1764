#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "inspect/context.hpp"

// Known defects of compilers that have a safe way round.
namespace rollcage::inspect {

// The hazards in `unit` that the compiler is affected by.
std::vector<Concern> find_defects(const Unit& unit, const Context& context);

// Rewrites them in `bytes`, and returns a finding for each kind that it repaired. An input that is past a
// limit is left as it is.
std::vector<findings::Finding> repair_defects(std::string& bytes, const Context& context);

// The same for the name of a program that NVRTC is given, which is no part of its text.
std::optional<findings::Finding> repair_source_name(std::string& name, const Context& context);

// What the repairs make of a long name. It depends on nothing else, so modules repaired apart still link.
std::string shortened_name(std::string_view name);

}  // namespace rollcage::inspect
