#pragma once

#include "rules/check.hpp"
#include "support/host_memory.hpp"
#include "tracker/guarded.hpp"

// Strays from the arrays that --guard-memory serves.
namespace rollcage::rules {

// What a check of the pattern, or of a freed array, has shown.
Finding describe_damage(const tracker::Damage& damage);

// For a copy or a set at a guarded address. The driver would take all that lies in the same pages.
Verdict check_guarded_range(std::string_view call, const tracker::Region& region, support::Access access,
                            const World& world);

// Makes a fault into a buffer-overrun, if the address lies beside the guarded array that is its object.
// `doer` starts the message, and `access` is as in findings::Culprit.
void recast_as_overrun(Finding& fault, uint64_t address, std::string_view doer, std::string_view access,
                       const World& world);

}  // namespace rollcage::rules
