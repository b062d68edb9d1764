#pragma once

#include <optional>

#include "findings/finding.hpp"
#include "recorder/reader.hpp"

namespace rollcage::diagnose {

// For a process that died of SIGABRT: the cause, if the guard saw a client about to abort.
std::optional<findings::Finding> explain_abort(const recorder::Reader& recording);

}  // namespace rollcage::diagnose
