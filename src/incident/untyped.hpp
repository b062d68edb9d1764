#pragma once

#include "incident/incident.hpp"

namespace rollcage::incident {

// Rollcage 0.1 stored no typed fields. These work them out from its words, and nothing else reads words.
void infer_typed_fields(findings::Finding& finding);
void infer_typed_fields(PastCall& call);

}  // namespace rollcage::incident
