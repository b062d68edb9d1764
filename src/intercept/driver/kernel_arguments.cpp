#include <algorithm>

#include "intercept/driver/devices.hpp"
#include "intercept/driver/launches.hpp"
#include "intercept/guard/guard.hpp"

namespace rollcage::intercept::driver {
namespace {

// Linux puts no mapping that a program or the driver allocates outside this range, bar a fixed-address
// executable's own data; sizes and strides are nearly always below it.
bool looks_like_address(uint64_t value) {
  return value >= uint64_t{1} << 32 && value < uint64_t{1} << 47;
}

}  // namespace

rules::LaunchUse KernelArguments::use(const Call& call) const {
  return {call.name(), facts_ ? std::string_view(facts_->name()) : "(unnamed)"};
}

bool KernelArguments::check(Call& call) {
  const auto* live = call.thread().find_live(Kind::function, function_);
  if (!live) return false;
  kind_ = live->kind;
  facts_ = static_cast<KernelFacts*>(live->note.get());
  if (!facts_) return false;
  facts_->prepare(kind_, function_);
  if (!facts_->layout().known || facts_->layout().parameters.empty()) return false;
  return extra_ ? !array_ && check_buffer(call) : array_ && check_array(call);
}

bool KernelArguments::check_array(Call& call) {
  const auto& parameters = facts_->layout().parameters;
  const uint64_t now = call.record().started;
  const ThreadState::KnownMemory known = call.thread().known_memory();
  const auto can_read = [&](const void* pointer, uint64_t size) {
    return known.holds(pointer, size) || call.thread().can_read(pointer, size, now);
  };
  if (!can_read(array_, parameters.size() * sizeof *array_)) {
    call.object(rules::unreadable_argument_array(use(call), word(array_), parameters.size()));
    return false;
  }
  for (size_t index = 0; index < parameters.size(); ++index) {
    if (can_read(array_[index], parameters[index].size)) continue;
    call.object(rules::unreadable_launch_argument(use(call), index, parameters.size(), word(array_[index]),
                                                  parameters[index].size, call.tracker()));
    return false;
  }
  return true;
}

bool KernelArguments::check_buffer(Call& call) {
  const size_t* size = nullptr;
  for (void** entry = extra_;; entry += 2) {
    if (!call.check_readable(entry, sizeof *entry, "extra")) return false;
    if (entry[0] == CU_LAUNCH_PARAM_END) break;
    if (!call.check_readable(entry + 1, sizeof *entry, "extra")) return false;
    if (entry[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer_ = static_cast<const char*>(entry[1]);
    } else if (entry[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) {
      size = static_cast<const size_t*>(entry[1]);
    } else {
      return false;  // a private form of NVIDIA's own libraries, or one that the driver will reject
    }
  }
  if (!call.check_readable(size, sizeof *size, "CU_LAUNCH_PARAM_BUFFER_SIZE")) return false;
  buffer_size_ = *size;
  // The driver rejects an empty or overlong buffer by itself.
  const uint64_t needed = facts_->layout().bytes;
  if (*size == 0 || *size > needed || !call.check_readable(buffer_, *size, "CU_LAUNCH_PARAM_BUFFER_POINTER"))
    return false;
  if (*size == needed) return true;
  // A last parameter that is only cut short may end in padding.
  if (*size <= facts_->layout().parameters.back().offset ||
      facts_->layout().parameters.back().size <= sizeof(uint64_t)) {
    call.object(*rules::check_buffer_size(use(call), *size, needed));
  }
  return false;
}

inline uint64_t KernelArguments::value(formats::ParameterSlot slot) const {
  const KernelFacts::Parameter& parameter = facts_->layout().parameters[slot.parameter];
  const char* start = array_ ? static_cast<const char*>(array_[slot.parameter]) : buffer_ + parameter.offset;
  uint64_t result = 0;
  if (uint64_t{slot.offset} + sizeof result <= parameter.size)
    std::memcpy(&result, start + slot.offset, sizeof result);
  return result;
}

// The end of a live block is a fine thing to pass beside its start, whatever lies there.
bool KernelArguments::ends_a_range(Call& call, uint64_t address) const {
  auto block = call.tracker().device.find(address - 1);
  if (!block) block = call.tracker().host.find(address - 1);
  if (!block || block->ended) return false;
  const auto& parameters = facts_->layout().parameters;
  for (uint32_t index = 0; index < parameters.size(); ++index) {
    for (uint32_t offset = 0; offset < parameters[index].size; offset += sizeof address) {
      if (value({index, offset}) - block->base < block->size) return true;
    }
  }
  return false;
}

inline bool KernelArguments::check_pointer(Call& call, formats::ParameterSlot slot, uint64_t address) {
  return address == 0 || call.thread().is_live_device_memory(address) ||
         check_doubtful_pointer(call, slot, address);
}

bool KernelArguments::check_doubtful_pointer(Call& call, formats::ParameterSlot slot, uint64_t address) {
  if (const auto pinned = call.tracker().host.find(address); pinned && !pinned->ended) return true;
  const bool dereferenced = std::ranges::binary_search(facts_->dereferenced(), slot);
  if ((!dereferenced && !user_settings().strict) || !is_unknown_to_driver(address)) return true;
  const bool reaches_pageable = attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, current_device()) != 0;
  const auto stray = rules::find_stray(slot.parameter, address, call.tracker(), reaches_pageable);
  // What a captured kernel points to need not exist until its graph runs.
  return !stray || call.is_captured() || ends_a_range(call, address) ||
         call.object(rules::stray_argument(use(call), *stray, dereferenced));
}

void KernelArguments::check_pointers(Call& call, recorder::LaunchRecord& record) {
  const auto& parameters = facts_->layout().parameters;
  // Until the PTX has been read, any argument may be the reason to read it.
  const bool check_all = call.is_strict() || !facts_->dereferenced_if_known();
  size_t recorded = 0;
  for (uint32_t index = 0; index < parameters.size(); ++index) {
    const uint64_t address = parameters[index].size == sizeof address ? value({index, 0}) : 0;
    if (!looks_like_address(address)) continue;
    if (recorded < std::size(record.pointers) && index <= UINT8_MAX)
      record.pointers[recorded++] = uint64_t{index} << 56 | address;
    if (check_all && !check_pointer(call, {index, 0}, address)) return;
  }
  const KernelFacts::Slots* slots = facts_->dereferenced_if_known();
  if (!slots) return;
  for (const formats::ParameterSlot slot : *slots) {
    const uint64_t address = value(slot);
    const bool done =
        check_all && parameters[slot.parameter].size == sizeof address && looks_like_address(address);
    if (!done && !check_pointer(call, slot, address)) return;
  }
}

Verdict KernelArguments::explain(Call& call) const {
  if (!facts_ || !facts_->layout().known || facts_->layout().parameters.empty()) return std::nullopt;
  const KernelFacts::Layout& layout = facts_->layout();
  if (!array_ && !extra_) return rules::unreadable_argument_array(use(call), 0, layout.parameters.size());
  const bool rejected = buffer_size_ && (*buffer_size_ == 0 || *buffer_size_ > layout.bytes);
  return rejected ? rules::check_buffer_size(use(call), *buffer_size_, layout.bytes) : std::nullopt;
}

}  // namespace rollcage::intercept::driver
