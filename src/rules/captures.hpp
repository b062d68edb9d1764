#pragma once

#include "rules/evidence.hpp"

namespace rollcage::rules {

// After a call has failed because this capture was invalid.
Finding invalidated_capture(std::string_view call, const tracker::Capture& capture);

}  // namespace rollcage::rules
