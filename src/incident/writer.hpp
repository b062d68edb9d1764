#pragma once

#include <string>

#include "findings/json.hpp"
#include "incident/incident.hpp"
#include "support/result.hpp"

namespace rollcage::incident {

// Stores the incident as a new folder in `out`, which is made if need be, and returns that folder.
// The folder appears whole or not at all, and never takes another's name. A warning or repair that an
// earlier process stored is counted there instead.
support::Result<std::string> write(const Incident& incident, const std::string& out);

// Stores the incident and prints its finding on stderr. Returns the folder, or nothing if it could not be
// stored, which is said once.
std::string publish(const Incident& incident, const std::string& out);

findings::Json process_json(const Process& process);
// What calls.json holds.
findings::Json calls_json(const Incident& incident);

support::Result<> add_to_count(const std::string& folder, uint64_t repeats);
// For a stored warning that has turned out to be an error.
support::Result<> make_error(const std::string& folder, const std::string& outcome);

}  // namespace rollcage::incident
