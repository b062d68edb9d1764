#pragma once

#include "rules/check.hpp"

// A failure that the driver returned. Most of what it checks safely by itself is examined only here, and so
// costs a correct program nothing.
namespace rollcage::rules {

// Whether correct programs cause this failure on purpose. The call's site is needed only for unfit code.
bool is_expected_failure(const CallFacts& call, const World& world);

// The cause, if it can be found. `particular` looks into what only this entry point has.
Verdict explain_failure(const CallFacts& call, const World& world, std::string_view result_name,
                        const std::function<Verdict()>& particular);

}  // namespace rollcage::rules
