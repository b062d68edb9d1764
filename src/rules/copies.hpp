#pragma once

#include "rules/check.hpp"
#include "support/host_memory.hpp"

// Copies and sets. The driver checks device memory safely, so before the call only what the CPU would touch
// is examined.
namespace rollcage::rules {

using tracker::Region;
using tracker::Side;
using tracker::Transfer;

// For a side that may be on the host.
Verdict check_cpu_access(std::string_view call, const Side& side, support::Access access, const World& world);
// The same with no tracker.
Verdict check_host_range(std::string_view call, const Region& region, support::Access access,
                         const Queries& queries);

// Returns whether the call may go on.
bool check_arrays(Check& check, const Transfer& transfer);
// Returns whether the call's other transfers are still to be checked.
bool check_transfer(Check& check, const Transfer& transfer);
// For a graph's node, which the driver accepted at the tick `accepted` and does not examine again.
Verdict check_later_transfer(std::string_view node, const Transfer& transfer, uint64_t accepted,
                             const World& world);
// After the driver has rejected the call.
Verdict explain_transfer(const CallFacts& call, const World& world, const Transfer& transfer);

bool is_pageable(const Side& side, const World& world);

}  // namespace rollcage::rules
