#pragma once

#include "rules/check.hpp"

// Memory that has been freed, or that is of the wrong kind for a call.
namespace rollcage::rules {

Finding ended_block(std::string_view call, uint64_t address, const tracker::Block& block);

// Before cuMemGetHandleForAddressRange.
void check_export(Check& check, uint64_t address);

// After the driver has rejected a free.
Verdict explain_free(const CallFacts& facts, const World& world, uint64_t address);

// The same as ended_block for a range.
Finding ended_range(std::string_view call, uint64_t address, uint64_t size, const tracker::Block& block,
                    const tracker::Tracker& tracker);
// `block` is at the address of a call's range. If it does not fit the call, adds an earlier one that does.
void add_earlier_block(Finding& finding, const tracker::Block& block, uint64_t address, uint64_t size,
                       const tracker::Tracker& tracker);

}  // namespace rollcage::rules
