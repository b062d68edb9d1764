#include "intercept/driver/quick_launch.hpp"

namespace rollcage::intercept::driver {

bool QuickLaunch::approve_arguments(ThreadState& thread, const KernelFacts& facts, void* const* array,
                                    recorder::CallRecord& record) {
  const std::span parameters(facts.layout().parameters);
  if (!facts.layout().known || !array) return false;
  ArgumentMemory::Span readable =
      thread.arguments.around(word(array), parameters.size() * sizeof *array, record.started);
  if (readable.end == 0) return false;
  const KernelFacts::Dereferenced* known = facts.dereferenced_if_known();
  const bool strict = thread.process.strict && !facts.is_from_library();
  KeptPointers kept(record.launch);
  for (size_t index = 0; index < parameters.size(); ++index) {
    const uint64_t size = parameters[index].size;
    if (!readable.holds(word(array[index]), size)) [[unlikely]] {
      readable = thread.arguments.around(word(array[index]), size, record.started);
      if (readable.end == 0) return false;
    }
    if (size != sizeof(void*)) continue;
    const uint64_t value = word_at(array[index], 0);
    const bool plausible = looks_like_address(value);
    if (plausible) kept.add(index, value);
    const bool matters = KernelFacts::matters(known, index, plausible, strict);
    if (matters && value != 0 && !thread.is_live_device_memory(value)) return false;
  }
  if (!known || known->fields.empty()) return true;
  return std::ranges::all_of(known->fields, [&](formats::ParameterSlot slot) {
    const uint64_t value = word_at(array[slot.parameter], slot.offset);
    return value == 0 || thread.is_live_device_memory(value);
  });
}

}  // namespace rollcage::intercept::driver
