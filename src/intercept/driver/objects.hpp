#pragma once

#include "intercept/driver/call.hpp"

// Handlers for the making and ending of streams, events, graphs and pools.
namespace rollcage::intercept::driver {

// The context that something made now will end with; 0 if none.
uint64_t owning_context(Call& call, Kind kind);

void add_object(Call& call, Kind kind, uint64_t handle, uint64_t parent = 0,
                std::shared_ptr<void> note = nullptr);

// The driver has returned a handle, which is therefore alive, though the call did not make it.
void note_returned(Call& call, Kind kind, uint64_t handle);
// The driver has accepted a handle, which we may never have seen.
void note_accepted(Call& call, Kind kind, uint64_t handle);

class Create : public Handler {
 public:
  explicit Create(HandleSlot slot) : slot_(slot) {}
  void update(Call& call) override { add_object(call, slot_.kind, slot_.get()); }

 private:
  HandleSlot slot_;
};

class CreateStream : public Handler {
 public:
  explicit CreateStream(CUstream* stream) : stream_(stream) {}
  void update(Call& call) override;

 private:
  CUstream* stream_;
};

class Destroy : public Handler {
 public:
  template <class Handle>
  explicit Destroy(Handle handle) : kind_(kind_of(&handle)), handle_(word(handle)) {}
  void update(Call& call) override {
    call.tracker().end(kind_, handle_, call.moment(), call.serial_at_start());
  }

 private:
  Kind kind_;
  uint64_t handle_;
};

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
