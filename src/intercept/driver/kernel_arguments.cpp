#include <algorithm>

#include "formats/bytes.hpp"
#include "intercept/driver/captures.hpp"
#include "intercept/driver/devices.hpp"
#include "intercept/driver/launches.hpp"

namespace rollcage::intercept::driver {
namespace {

// As does the pointer to an array that counts from 1, or has a halo. No block starts within an alignment.
bool lies_just_below_a_block(const tracker::Tracker& tracker, uint64_t address) {
  constexpr uint64_t kBlockAlignment = 256;
  const uint64_t next = formats::align_up(address, kBlockAlignment);
  return tracker.device.sight(next) || tracker.host.sight(next);
}

// A kernel may be given the base of a reserved range, and touch only the parts that are mapped.
bool lies_in_a_sparse_array(const tracker::Tracker& tracker, uint64_t address) {
  const auto range = tracker.reserved.find(address);
  return range && !range->ended && tracker.device.has_live_block_in(range->base, range->size);
}

}  // namespace

rules::LaunchUse KernelArguments::use(const Call& call) const {
  return {call.name(), facts_ ? std::string_view(facts_->name()) : "(unnamed)"};
}

bool KernelArguments::object(Call& call, Finding finding) {
  if (facts_->still_describes(kind_, function_)) return call.object(std::move(finding));
  call.tracker().objects.add(
      {call.new_life(), kind_, function_, 0, 0, false, std::make_shared<KernelFacts>("", nullptr)});
  facts_ = nullptr;
  call.record().kernel = 0;
  return false;
}

bool KernelArguments::check(Call& call) {
  const auto* live = call.thread().find_live(Kind::function, function_);
  if (!live) return false;
  kind_ = live->kind;
  facts_ = static_cast<KernelFacts*>(live->note.get());
  if (!facts_) return false;
  facts_->prepare(kind_, function_, call.return_address());
  if (!facts_->layout().known || facts_->layout().parameters.empty()) return false;
  return extra_ ? !array_ && check_buffer(call) : array_ && check_array(call);
}

bool KernelArguments::check_array(Call& call) {
  const auto& parameters = facts_->layout().parameters;
  if (!call.can_read(array_, parameters.size() * sizeof *array_)) {
    object(call, rules::unreadable_argument_array(use(call), word(array_), parameters.size()));
    return false;
  }
  for (size_t index = 0; index < parameters.size(); ++index) {
    if (parameters[index].size == 0 || call.can_read(array_[index], parameters[index].size)) continue;
    object(call, rules::unreadable_launch_argument(use(call), index, parameters.size(), word(array_[index]),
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
    object(call, *rules::check_buffer_size(use(call), *size, needed));
  }
  return false;
}

uint64_t KernelArguments::value(formats::ParameterSlot slot) const {
  return word_at(
      array_ ? array_[slot.parameter] : buffer_ + facts_->layout().parameters[slot.parameter].offset,
      slot.offset);
}

// The end of a live block is a fine thing to pass beside its start, whatever lies there.
bool KernelArguments::ends_a_range(Call& call, uint64_t address) const {
  auto block = call.tracker().device.find(address - 1);
  if (!block) block = call.tracker().host.find(address - 1);
  if (!block || block->ended) return false;
  const auto& parameters = facts_->layout().parameters;
  for (uint32_t index = 0; index < parameters.size(); ++index) {
    for (uint32_t offset = 0; offset + sizeof address <= parameters[index].size; offset += sizeof address) {
      if (value({index, offset}) - block->base < block->size) return true;
    }
  }
  return false;
}

bool KernelArguments::check_pointer(Call& call, formats::ParameterSlot slot) {
  const uint64_t address = value(slot);
  if (address == 0 || call.thread().is_live_device_memory(address)) return true;
  if (const auto pinned = call.tracker().host.find(address); pinned && !pinned->ended) return true;
  const bool dereferenced = facts_->dereferenced().has(slot);
  if ((!dereferenced && !guesses(call)) || !is_unknown_to_driver(address)) return true;
  const bool reaches_pageable = attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, current_device()) != 0;
  const auto stray = rules::find_stray(slot.parameter, address, call.tracker(),
                                       reaches_pageable || facts_->is_from_library());
  return !stray || ends_a_range(call, address) || lies_just_below_a_block(call.tracker(), address) ||
         lies_in_a_sparse_array(call.tracker(), address) || may_be_captured(call) ||
         object(call, rules::stray_argument(use(call), *stray, dereferenced));
}

void KernelArguments::check_pointers(Call& call, recorder::LaunchRecord& record) {
  const auto& parameters = facts_->layout().parameters;
  KeptPointers kept(record);
  for (uint32_t index = 0; index < parameters.size(); ++index) {
    if (parameters[index].size != sizeof(void*)) continue;
    const uint64_t address = value({index, 0});
    const bool plausible = looks_like_address(address);
    if (plausible) kept.add(index, address);
    const bool matters =
        KernelFacts::matters(facts_->dereferenced_if_known(), index, plausible, guesses(call));
    if (matters && !check_pointer(call, {index, 0})) return;
  }
  if (!facts_->dereferenced_if_known()) return;
  for (const formats::ParameterSlot slot : facts_->dereferenced().fields) {
    if (!check_pointer(call, slot)) return;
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
