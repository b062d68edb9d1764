#pragma once

#include "incident/incident.hpp"
#include "settings/settings.hpp"

namespace rollcage::supervise {

// Adds to a post-mortem the PTX that the driver was compiling in the dead process, if it was.
void add_compile_in_flight(incident::Incident& incident, const settings::Settings& settings);

}  // namespace rollcage::supervise
