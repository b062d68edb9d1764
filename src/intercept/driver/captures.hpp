#pragma once

#include "intercept/driver/call.hpp"

// Handlers for stream capture, and the report of a broken one.
namespace rollcage::intercept::driver {

class RecordEvent : public Handler {
 public:
  explicit RecordEvent(CUevent event) : event_(word(event)) {}
  void update(Call& call) override { call.tracker().captures.record(event_, call.stream()); }

 private:
  uint64_t event_;
};

class WaitForEvent : public Handler {
 public:
  explicit WaitForEvent(CUevent event) : event_(word(event)) {}
  void update(Call& call) override { call.tracker().captures.wait(call.stream(), event_); }

 private:
  uint64_t event_;
};

class BeginCapture : public Handler {
 public:
  void update(Call& call) override;
};

class EndCapture : public Handler {
 public:
  explicit EndCapture(CUgraph* graph) : graph_(graph) {}
  void update(Call& call) override;
  void update_after_failure(Call& call) override;

 private:
  HandleSlot graph_;
};

// Ask before objecting to memory, which need not exist until a graph runs. The driver has the last word,
// since a capture can be begun or joined in ways that we do not know.
bool may_be_captured(const Call& call);

// Call after each call that is made during a capture, to keep those that may have broken it.
void note_call_during_capture(Call& call);

// For a call that has failed with CUDA_ERROR_STREAM_CAPTURE_INVALIDATED. CUDA.jl's @captured lets a first
// capture fail, since it may be compiling, and tries again. So for a client of the driver itself, the finding
// is held until the next capture on that stream fails too, the error's text is asked for, or the process
// ends.
void report_broken_capture(Call& call);
void show_held_captures();

}  // namespace rollcage::intercept::driver
