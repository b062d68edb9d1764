#pragma once

#include "rules/check.hpp"

namespace rollcage::rules {

// Ask before objecting to memory, which need not exist until a graph runs. The driver has the last word,
// since a capture can be begun or joined in ways that we do not know.
bool may_be_captured(const CallFacts& call, const World& world);

// Says where it was begun, and what broke it.
void add_disturbance(Finding& finding, const tracker::Capture& capture);

// After a call has failed because this capture was invalid.
Finding invalidated_capture(std::string_view call, const tracker::Capture& capture);

}  // namespace rollcage::rules
