#pragma once

#include "support/argument_memory.hpp"
#include "tracker/handle_table.hpp"
#include "tracker/launch_plan.hpp"
#include "tracker/tracker.hpp"

namespace rollcage::tracker {

// Answers that one thread asks for again and again, kept where no lock is needed.
class ThreadCache {
 public:
  explicit ThreadCache(const Tracker& tracker) : tracker_(tracker) {}

  struct LiveHandle {
    uint64_t handle = 0;
    uint64_t epoch = 0;
    Kind kind = Kind::context;
    Kind serves_as = Kind::context;
    // Of a kernel: where the driver has answered a question that needs its code.
    mutable uint32_t loaded_on_devices = 0;
    mutable uint64_t loaded_in_context = 0;
    int device = kNoDevice;
    uint64_t context = 0;
    uint64_t parent = 0;
    std::shared_ptr<void> note;
    mutable std::shared_ptr<const Fate> fate;  // once it has been asked for
  };
  // Null unless it is a live object that serves as this kind. Valid until the next use of this function.
  [[gnu::always_inline]] const LiveHandle* find_live(Kind kind, uint64_t handle) {
    const LiveHandle& known = handles_.find(handle);
    if (handle == 0 || known.handle != handle || known.epoch != tracker_.objects.epoch(kind) ||
        (known.serves_as != kind && known.kind != kind)) [[unlikely]]
      return look_up(kind, handle);
    return &known;
  }

  // Null unless it is a live kernel that has been launched. Valid until the next use of this function.
  [[gnu::always_inline]] const LaunchPlan* plan_of(uint64_t function) {
    const LaunchPlan& known = plans_.find(function);
    if (known.handle != function || known.epoch != plan_epoch()) [[unlikely]]
      return look_up_plan(function);
    return &known;
  }
  // Where that is mostly kept.
  const LaunchPlan& plan_place(uint64_t function) const { return plans_.first_place(function); }

  template <class Note>
  std::shared_ptr<Note> note_of(Kind kind, uint64_t handle) {
    const LiveHandle* live = find_live(kind, handle);
    return live ? std::static_pointer_cast<Note>(live->note) : nullptr;
  }

  // Null unless it is alive. Valid for as long as what find_live returns.
  const std::shared_ptr<const Fate>& fate_of(Kind kind, uint64_t handle) {
    const LiveHandle* live = find_live(kind, handle);
    if (live && !live->fate) live->fate = tracker_.objects.fate_of(handle, kind);
    return live ? live->fate : no_fate_;
  }

  // The same for a context, but null for a green one, which a graph may be able to outlive. Valid until the
  // next use.
  const std::shared_ptr<const Fate>& fate_of_context(uint64_t context) {
    if (!context_ || context_->object.handle != context || context_->has_ended) {
      context_ = fate_of(Kind::context, context);
      if (context_ && context_->object.kind != Kind::context) context_.reset();
    }
    return context_;
  }

  // The graph that the stream is being captured into, if any.
  Graph* capture_of(uint64_t stream) {
    const uint64_t epoch = tracker_.captures.epoch();
    if (capture_.stream != stream || capture_.epoch != epoch)
      capture_ = {stream, epoch, tracker_.captures.graph_of(stream)};
    return capture_.graph.get();
  }

  // Whether a handle needs no closer look.
  bool is_sound(Kind kind, uint64_t handle) {
    return is_special(kind, handle) || (!tracker_.forked_after_use && find_live(kind, handle));
  }

  // 0 for a default stream, and where it is not known.
  uint64_t context_of(Kind kind, uint64_t handle) {
    const LiveHandle* live =
        is_special(kind, handle) || tracker_.forked_after_use ? nullptr : find_live(kind, handle);
    return live ? live->context : 0;
  }

  int device_of(Kind kind, uint64_t handle) {
    const LiveHandle* live = find_live(kind, handle);
    return live ? live->device : kNoDevice;
  }

  // The live block of device memory that holds the address, if any.
  [[gnu::always_inline]] Blocks::LiveBlock find_live(uint64_t address) {
    const Blocks::LiveBlock& known = known_block(address);
    return known.still_holds(address) ? known : look_up(address);
  }
  [[gnu::always_inline]] bool is_live_device_memory(uint64_t address) {
    if (is_known_live(address)) [[likely]]
      return true;
    return static_cast<bool>(look_up(address));
  }
  // The same from the caches alone, so false is no answer.
  [[gnu::always_inline]] bool is_known_live(uint64_t address) {
    return __builtin_expect(tracker_.device.live_pages().has(address), 1) ||
           known_block(address).still_holds(address);
  }
  // Where the answer for that address is kept.
  Blocks::LiveBlock& known_block(uint64_t address) {
    return blocks_[support::spread(address, blocks_.size())];
  }

 private:
  // Not marked cold: GCC 12 then takes the rest of their callers for cold too.
  [[gnu::noinline]] const LiveHandle* look_up(Kind kind, uint64_t handle);
  [[gnu::noinline]] Blocks::LiveBlock look_up(uint64_t address);
  [[gnu::noinline]] const LaunchPlan* look_up_plan(uint64_t function);

  // A plan holds until a kernel ends, or more is learned of one.
  uint64_t plan_epoch() const { return tracker_.objects.epoch(Kind::function) + KernelFacts::lessons(); }

  struct KnownCapture {
    uint64_t stream = 0;
    uint64_t epoch = 0;
    std::shared_ptr<Graph> graph;
  };

  HandleTable<LaunchPlan> plans_;
  HandleTable<LiveHandle> handles_;
  std::array<Blocks::LiveBlock, 256> blocks_;  // by an address that was asked about
  KnownCapture capture_;
  std::shared_ptr<const Fate> context_;
  const std::shared_ptr<const Fate> no_fate_;
  // What every call reads comes last, beside the members of a derived class.
  const Tracker& tracker_;

 public:
  Moment context_released;  // when this thread last popped or cleared its context
  support::ArgumentMemory arguments;
};

}  // namespace rollcage::tracker
