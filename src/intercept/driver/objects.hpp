#pragma once

#include "intercept/driver/call.hpp"

// Handlers for the making and ending of whatever needs no more than that.
namespace rollcage::intercept::driver {

// The context whose destruction frees the memory, events and code that are made now, and its device. A green
// context owns only its streams, and the rest is its primary context's.
struct Owner {
  uint64_t context = 0;
  int device = tracker::kNoDevice;
};
Owner current_owner(Call& call);

void add_object(Call& call, Kind kind, uint64_t handle, uint64_t parent = 0,
                std::shared_ptr<void> note = nullptr);

// Whether it is alive, and known as that owner's. Another thread may have ended an earlier owner and its part
// at the same two addresses, and not yet have told us.
bool is_part_of(Call& call, uint64_t handle, uint64_t owner);

class Create : public Handler {
 public:
  explicit Create(HandleSlot slot) : slot_(slot) {}
  void update(Call& call) override { add_object(call, slot_.kind, created()); }

 protected:
  uint64_t created() const { return slot_.get(); }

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
  // For a type that is a plain number.
  Destroy(Kind kind, uint64_t handle) : kind_(kind), handle_(handle) {}
  void update(Call& call) override {
    call.tracker().end(kind_, handle_, call.moment(), call.serial_at_start());
  }

 protected:
  Kind kind_;
  uint64_t handle_;
};

}  // namespace rollcage::intercept::driver
