#pragma once

#include "intercept/driver/call.hpp"

// Handlers for stream capture.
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

}  // namespace rollcage::intercept::driver
