#include "intercept/driver/quick_launch.hpp"

#include "intercept/driver/guarded_memory.hpp"

namespace rollcage::intercept::driver {
namespace {

// Ends the walk at the first doubt.
struct QuickVisitor : KeptPointers {
  [[gnu::always_inline]] bool entry(size_t /*index*/, const void* start, uint64_t size) {
    if (!readable.holds(word(start), size)) [[unlikely]]
      readable = thread.arguments.around(word(start), size, now);
    return readable.end != 0;
  }
  [[gnu::always_inline]] bool pointer(formats::ParameterSlot /*slot*/, uint64_t address) {
    return thread.is_live_device_memory(address);
  }

  ThreadState& thread;
  support::ArgumentMemory::Span readable;
  uint64_t now;
};

}  // namespace

bool QuickLaunch::approve_arguments(ThreadState& thread, const KernelFacts& facts, void* const* array,
                                    recorder::CallRecord& record) {
  if (!facts.layout().known || !array) return false;
  const auto readable =
      thread.arguments.around(word(array), facts.layout().parameters.size() * sizeof *array, record.started);
  return readable.end != 0 &&
         rules::walk_arguments(
             facts, [array](size_t index) { return array[index]; },
             rules::guesses_pointers(facts, thread.world.strict),
             QuickVisitor{KeptPointers(record.launch), thread, readable, record.started}) &&
         (!facts.layout().has_structures ||
          std::ranges::all_of(facts.layout().tensor_maps, [&](uint32_t index) {
            const uint64_t address = rules::word_at(array[index], 0);
            return !thread.process.tracker.tensor_maps.site_of(address) ||
                   thread.is_live_device_memory(address);
          }));
}

bool QuickLaunch::note_guarded(ThreadState& thread, uint64_t function, void* const* array,
                               const recorder::CallRecord& record) {
  return thread.process.guarded->ledger().note_launch(
      {thread.note_of<const KernelFacts>(Kind::function, function), array,
       GuardedMemory::stream_of(record.context, record.stream), record.site, record.started, false});
}

}  // namespace rollcage::intercept::driver
