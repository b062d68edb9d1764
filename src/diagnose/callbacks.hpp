#pragma once

#include "findings/finding.hpp"
#include "recorder/reader.hpp"

namespace rollcage::diagnose {

// A function of the program's that the driver has called, and that has not returned.
struct RunningCallback {
  recorder::RecordedCall call;
  bool awaits_gil = false;
};

// `pid` is that of the recorded process, or 0 if it has died.
std::vector<RunningCallback> running_callbacks(const recorder::Reader& recording, int pid);

// Names it with the line that gave it to the driver, and says if it is deadlocked with a call.
void add_callback(findings::Finding& finding, const recorder::Reader& recording,
                  const RunningCallback& callback);

}  // namespace rollcage::diagnose
