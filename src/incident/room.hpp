#pragma once

#include <cstdint>
#include <string>

#include "support/result.hpp"

namespace rollcage::incident {

// Every process has its own limit on findings, but a job can start any number of processes.
constexpr uint64_t kMostIncidentsInFolder = 2000;
constexpr uint64_t kMostBytesInFolder = uint64_t{2} << 30;

// The start of the name of a folder that is still being written.
constexpr char kDraftPrefix[] = ".draft-";

// Fails once the incidents in `out` have reached either limit. None is ever removed to make room; only the
// drafts of writers that were killed long ago are.
support::Result<> check_room(const std::string& out);

}  // namespace rollcage::incident
