#include "intercept/driver/state.hpp"

#include "intercept/driver/own_dump.hpp"
#include "intercept/guard/guard.hpp"

namespace rollcage::intercept::driver {

ProcessState::ProcessState() : strict(user_settings().strict), faults_can_hide(dumps_are_armed()) {
  pthread_atfork(nullptr, nullptr, [] { get().forked_after_use = get().initialized_by != 0; });
}

const ThreadState::LiveHandle* ThreadState::look_up(Kind kind, uint64_t handle, LiveHandle& known) {
  const tracker::Objects& objects = process.tracker.objects;
  // The epochs are read first, so that an ending after the look-up is not missed.
  const Kind stand_in = kind == Kind::function ? Kind::kernel : Kind::green_context;
  const uint64_t epoch = objects.epoch(kind);
  const uint64_t stand_in_epoch = objects.epoch(stand_in);
  auto object = objects.find(handle);
  if (!object || object->ended || !serves_as(object->kind, kind)) return nullptr;
  known = {handle,
           object->kind == kind ? epoch : stand_in_epoch,
           object->kind,
           kind,
           object->context,
           object->parent,
           std::move(object->note)};
  return &known;
}

bool ThreadState::look_up(uint64_t address, tracker::Blocks::Sighting& known) {
  tracker::Blocks::Sighting& near = large_blocks_[support::spread(address >> 21, large_blocks_.size())];
  const tracker::Blocks::Sighting seen =
      near.still_holds(address) ? near : process.tracker.device.sight(address);
  if (seen) known = near = seen;
  return static_cast<bool>(seen);
}

}  // namespace rollcage::intercept::driver
