#pragma once

#include "intercept/driver/call.hpp"

// Handlers for the making and ending of streams, events, graphs and pools.
namespace rollcage::intercept::driver {

// The context that memory, an event or code made now will end with. A green context owns only its streams,
// and the rest is its primary context's.
uint64_t owning_context(Call& call);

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

}  // namespace rollcage::intercept::driver
