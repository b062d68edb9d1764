#include "intercept/driver/quick_launch.hpp"

#include "intercept/driver/nodes.hpp"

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
         std::ranges::all_of(facts.layout().tensor_maps, [&](uint32_t index) {
           const uint64_t address = rules::word_at(array[index], 0);
           return !thread.process.tracker.tensor_maps.site_of(address) ||
                  thread.is_live_device_memory(address);
         });
}

bool QuickLaunch::approve_capture(ThreadState& thread, recorder::CallRecord& record, uint64_t function,
                                  void* const* array, Captured& captured) {
  captured = {thread.capture_of(record.stream), function, array};
  const auto& facts =
      *static_cast<const KernelFacts*>(thread.find_live(Kind::function, function)->note.get());
  const std::span parameters(facts.layout().parameters);
  if (!captured.graph || !facts.layout().known || facts.function == 0 || thread.process.faults_can_hide)
    return false;
  record.captured = 1;
  if (parameters.empty()) return true;
  if (!array || !thread.arguments.can_read(array, parameters.size() * sizeof *array, record.started))
    return false;
  return std::ranges::all_of(parameters, [&](const KernelFacts::Parameter& parameter) {
    return thread.arguments.can_read(*array++, parameter.size, record.started);
  });
}

// A node that is missed here is one that is not checked.
void QuickLaunch::add_node(ThreadState& thread, const recorder::CallRecord& record, const Captured& captured,
                           const tracker::Moment& moment, uint32_t thread_id) noexcept try {
  const auto context = fate_of_context(thread, record.context);
  const auto& function = thread.fate_of(Kind::function, captured.function);
  if (function && function->object.note)
    thread.process.tracker.graphs.add_captured(*captured.graph, moment, function, context, captured.array,
                                               thread_id);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace rollcage::intercept::driver
