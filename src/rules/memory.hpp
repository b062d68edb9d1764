#pragma once

#include "rules/check.hpp"

// Memory that has been freed, or that is of the wrong kind for a call.
namespace rollcage::rules {

Finding ended_block(std::string_view call, uint64_t address, const tracker::Block& block);

// Before cuMemGetHandleForAddressRange.
void check_export(Check& check, uint64_t address);

// After the driver has rejected a free.
Verdict explain_free(const CallFacts& facts, const World& world, uint64_t address);

}  // namespace rollcage::rules
