#include "rules/arguments.hpp"

#include <fmt/core.h>

#include <set>

#include "findings/catalogue/launches.hpp"
#include "findings/catalogue/memory.hpp"
#include "formats/bytes.hpp"
#include "rules/captures.hpp"
#include "rules/handles.hpp"
#include "rules/images.hpp"
#include "rules/pointers.hpp"
#include "support/host_memory.hpp"
#include "support/text.hpp"

namespace rollcage::rules {
namespace {

// Arguments are counted from 0 here and from 1 in messages.
Finding unreadable_argument_array(const LaunchUse& use, uint64_t array, size_t count) {
  return about_kernel(findings::kLaunchArgumentsInvalid, use.kernel,
                      fmt::format("{} cannot read the kernel's arguments", use.call))
      .add("array", fmt::format("{:#x}, which must have {} entries", array, count));
}

Finding unreadable_launch_argument(const LaunchUse& use, size_t index, size_t count, uint64_t entry,
                                   uint64_t size, const tracker::Tracker& tracker) {
  Finding finding =
      about_kernel(findings::kLaunchArgumentsInvalid, use.kernel,
                   fmt::format("{} cannot read argument {} of the kernel's {}", use.call, index + 1, count));
  const auto block = tracker.device.find(entry);
  const std::string_view reading = entry == 0 ? "it is null, as if there were too few arguments"
                                   : block    ? "it is a device pointer, where the pointer's address belongs"
                                   : entry < support::kPageSize
                                       ? "it looks like the value, where the value's address belongs"
                                       : "it points at no readable memory";
  finding.add("entry",
              fmt::format("{:#x}, for a parameter of {}: {}", entry, support::exact_size(size), reading));
  if (block) add_history(finding, *block);
  return finding;
}

Verdict check_buffer_size(const LaunchUse& use, uint64_t given, uint64_t needed) {
  if (given == needed) return std::nullopt;
  Finding finding =
      about_kernel(findings::kLaunchBufferSize, use.kernel,
                   fmt::format("{} was given {} of arguments for a kernel that takes {}", use.call,
                               support::exact_size(given), support::exact_size(needed)));
  if (given > 0 && given < needed) finding.severity = findings::Severity::warning;
  return finding;
}

// As does the pointer to an array that counts from 1, or has a halo. No block starts within an alignment.
bool lies_just_below_a_block(const tracker::Tracker& tracker, uint64_t address) {
  constexpr uint64_t kBlockAlignment = 256;
  const uint64_t next = formats::align_up(address, kBlockAlignment);
  return tracker.device.find_live(next) || tracker.host.find_live(next);
}

// A kernel may be given the base of a reserved range, and touch only the parts that are mapped.
bool lies_in_a_sparse_array(const tracker::Tracker& tracker, uint64_t address) {
  // An array that grows is made of reservations that lie end to end.
  for (auto nest = tracker.blocks_at(address); !nest.empty() && nest[0].memory == tracker::Memory::reserved;
       nest = tracker.blocks_at(nest[0].end())) {
    if (!tracker.device.live_in(nest[0].base, nest[0].size, 1).empty()) return true;
  }
  return false;
}

bool may_be_a_base(const tracker::Tracker& tracker, uint64_t address) {
  return lies_just_below_a_block(tracker, address) || lies_in_a_sparse_array(tracker, address);
}

std::optional<tracker::Block> live_block_below(const tracker::Tracker& tracker, uint64_t address) {
  auto block = tracker.device.find(address - 1);
  if (!block) block = tracker.host.find(address - 1);
  return block && !block->ended ? block : std::nullopt;
}

bool reaches_pageable_memory(const Queries& queries, CUdevice device) {
  return queries.device_attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, device) != 0;
}

// Where an address that a kernel was given leads, when that is to no memory of the GPU's.
struct StrayPointer {
  size_t index = 0;
  uint64_t address = 0;
  std::optional<tracker::Block> freed;  // else it is pageable host memory
};

// For an address that the driver does not know.
std::optional<StrayPointer> find_stray(size_t index, uint64_t address, const tracker::Tracker& tracker,
                                       bool reaches_pageable) {
  std::optional<tracker::Block> freed;
  for (const tracker::Blocks* blocks : {&tracker.device, &tracker.host}) {
    const auto block = blocks->find(address);
    if (block && !block->ended) return std::nullopt;
    if (block && block->memory != tracker::Memory::registered) freed = block;
  }
  const bool host = support::readable(reinterpret_cast<const void*>(address), 1);
  if (host ? reaches_pageable : !freed) return std::nullopt;
  return StrayPointer{index, address, freed};
}

std::optional<StrayPointer> find_stray_tensor(const Check& check, size_t index, uint64_t address) {
  const World& world = check.world;
  if (address == 0 || world.thread.is_live_device_memory(address) ||
      !world.queries.is_unknown_address(address) || world.tracker.reserved.find_live(address)) {
    return std::nullopt;
  }
  return find_stray(index, address, world.tracker,
                    reaches_pageable_memory(world.queries, world.queries.current_device()));
}

// `dereferenced`: the kernel's PTX shows an access through it.
Finding stray_argument(const LaunchUse& use, const StrayPointer& stray, bool dereferenced) {
  Finding finding = about_kernel(
      stray.freed ? findings::kArgumentFreed : findings::kArgumentHostMemory, use.kernel,
      fmt::format("argument {} of {} points {}", stray.index + 1, use.call,
                  stray.freed ? "into freed memory" : "to host memory that the GPU cannot reach"));
  finding.add("argument", fmt::format("{:#x}; {}", stray.address,
                                      dereferenced ? "the kernel's PTX reads or writes through it"
                                                   : "it is not known whether the kernel follows it"));
  if (stray.freed) add_history(finding, *stray.freed);
  return finding;
}

bool ends_a_range(const PastArgument& end, std::span<const PastArgument> arguments,
                  const tracker::Tracker& tracker) {
  const auto block = live_block_below(tracker, end.address);
  return block && std::ranges::any_of(arguments, [&](const PastArgument& start) {
           return start.launched == end.launched && start.address - block->base < block->size;
         });
}

void add_suspect(Finding& finding, std::string_view kernel, const StrayPointer& stray, uint64_t site) {
  finding.add(
      "suspect",
      fmt::format("argument {} of {} is {:#x}, {}; launched", stray.index + 1, kernel, stray.address,
                  stray.freed ? "in memory that had been freed" : "in host memory that the GPU cannot reach"),
      site);
  if (stray.freed) add_history(finding, *stray.freed);
}

}  // namespace

KernelCall::KernelCall(uint64_t handle, Kind kind, std::shared_ptr<const tracker::KernelFacts> kernel,
                       void* const* array, void* const* extra, support::ArgumentMemory& memory, uint64_t now)
    : handle_(handle), kernel_(std::move(kernel)), array_(array), extra_(extra), kind_(kind) {
  // The driver rejects both forms at once, and neither.
  if (!kernel_ || !kernel_->layout().known || kernel_->layout().parameters.empty() || !array == !extra)
    return;
  state_ = array ? read_array(memory, now) : read_extra(memory, now);
}

KernelCall::KernelCall(const tracker::Node& node)
    : handle_(node.function->object.handle),
      kernel_(node.function, node.kernel()),
      packed_{node.arguments.data()},
      kind_(node.function->object.kind),
      state_(State::readable) {}

KernelCall::State KernelCall::read_array(support::ArgumentMemory& memory, uint64_t now) {
  const auto& parameters = kernel_->layout().parameters;
  if (!memory.can_read(array_, parameters.size() * sizeof *array_, now)) return State::bad_array;
  for (; bad_index_ < parameters.size(); ++bad_index_) {
    const uint64_t size = parameters[bad_index_].size;
    if (size != 0 && !memory.can_read(array_[bad_index_], size, now)) return State::bad_entry;
  }
  return State::readable;
}

KernelCall::State KernelCall::read_extra(support::ArgumentMemory& memory, uint64_t now) {
  const auto can_read = [&](const void* address, uint64_t size, const char* name) {
    bad_name_ = name;
    bad_address_ = address;
    bad_size_ = size;
    return address && memory.can_read(address, size, now);
  };
  using Packed = PackedArguments::State;
  const Packed state = packed_.read(extra_, *kernel_, can_read);
  return state == Packed::readable     ? State::readable
         : state == Packed::unreadable ? State::bad_extra
         : state == Packed::too_short  ? State::bad_buffer_size
                                       : State::unknown;
}

std::string KernelCall::packed_arguments() const {
  if (state_ != State::readable) return {};
  if (!array_) return {packed_.buffer, kernel_->layout().bytes};
  std::string packed(kernel_->layout().bytes, '\0');
  kernel_->layout().pack(array_, packed.data());
  return packed;
}

std::vector<void*> KernelCall::argument_addresses() const {
  std::vector<void*> addresses(state_ == State::readable ? kernel_->layout().parameters.size() : 0);
  for (size_t index = 0; index < addresses.size(); ++index)
    addresses[index] = const_cast<void*>(locate(index));
  return addresses;
}

LaunchUse KernelCall::use(const CallFacts& call) const {
  return {call.name(), kernel_ ? std::string_view(kernel_->name()) : "(unnamed)", handle_,
          kind_ == Kind::kernel};
}

bool KernelCall::is_stale(const Queries& queries) const {
  const bool of_library = kind_ == Kind::kernel;
  return !kernel_->matches(
      {queries.kernel_name(handle_, of_library), queries.kernel_parameters(handle_, of_library)});
}

bool KernelCall::warn_or_refuse(Check& check, Finding finding) const {
  if (!is_stale(check.world.queries)) return check.warn_or_refuse(std::move(finding));
  check.stale_kernel = handle_;
  return false;
}

void KernelCall::check_readable(Check& check) const {
  if (state_ == State::readable || state_ == State::unknown) return;
  const auto& parameters = kernel_->layout().parameters;
  const LaunchUse launch = use(check.call);
  if (state_ == State::bad_array) {
    warn_or_refuse(check,
                   unreadable_argument_array(launch, reinterpret_cast<uint64_t>(array_), parameters.size()));
  } else if (state_ == State::bad_entry) {
    warn_or_refuse(check, unreadable_launch_argument(launch, bad_index_, parameters.size(),
                                                     reinterpret_cast<uint64_t>(array_[bad_index_]),
                                                     parameters[bad_index_].size, check.world.tracker));
  } else if (state_ == State::bad_extra) {
    rules::check_readable(check, bad_address_, bad_size_, bad_name_);
  } else {
    warn_or_refuse(check, *check_buffer_size(launch, *packed_.size, kernel_->layout().bytes));
  }
}

// The end of a live block is a fine thing to pass beside its start, whatever lies there.
bool KernelCall::ends_a_range(const tracker::Tracker& tracker, uint64_t address) const {
  const auto block = live_block_below(tracker, address);
  if (!block) return false;
  const auto& parameters = kernel_->layout().parameters;
  for (uint32_t index = 0; index < parameters.size(); ++index) {
    for (uint32_t offset = 0; offset + sizeof address <= parameters[index].size; offset += sizeof address) {
      if (word_at(locate(index), offset) - block->base < block->size) return true;
    }
  }
  return false;
}

bool KernelCall::may_follow(formats::ParameterSlot slot) const {
  std::vector<std::string_view> arguments;
  for (const auto& parameter : kernel_->layout().parameters)
    arguments.emplace_back(static_cast<const char*>(locate(arguments.size())), parameter.size);
  return kernel_->may_follow(slot, arguments);
}

bool KernelCall::check_pointer(Check& check, formats::ParameterSlot slot, uint64_t address) const {
  const World& world = check.world;
  if (world.thread.is_live_device_memory(address)) return true;
  if (const auto pinned = world.tracker.host.find(address); pinned && !pinned->ended) return true;
  const bool dereferenced = kernel_->dereferenced().has(slot);
  // No number is like a guarded address by chance.
  if (!dereferenced && !guesses_pointers(*kernel_, world.strict || world.queries.is_guarded(address)))
    return true;
  if (!world.queries.is_unknown_address(address)) return true;
  const bool may_be_on_host =
      kernel_->is_from_library() || reaches_pageable_memory(world.queries, world.queries.current_device());
  const auto stray = find_stray(slot.parameter, address, world.tracker, may_be_on_host);
  return !stray || ends_a_range(world.tracker, address) || may_be_a_base(world.tracker, address) ||
         may_be_captured(check.call, world) || (dereferenced && !may_follow(slot)) ||
         warn_or_refuse(check, stray_argument(use(check.call), *stray, dereferenced));
}

bool KernelCall::check_tensor_map_argument(Check& check, uint32_t index) const {
  const uint64_t address = word_at(locate(index), 0);
  const auto made = check.world.tracker.tensor_maps.site_of(address);
  const auto stray = made ? find_stray_tensor(check, index, address) : std::nullopt;
  if (!stray || !stray->freed || may_be_captured(check.call, check.world)) return true;
  Finding finding = about_kernel(
      findings::kArgumentFreed, kernel_->name(),
      fmt::format("argument {} of {} is a tensor map of freed memory", index + 1, check.call.name()));
  finding.add("map", fmt::format("of {:#x}, made", address), *made);
  add_history(finding, *stray->freed);
  return warn_or_refuse(check, std::move(finding));
}

void KernelCall::check_pointers(Check& check) const {
  struct Pointers {
    bool pointer(formats::ParameterSlot slot, uint64_t address) const {
      return call.check_pointer(verdict, slot, address);
    }

    const KernelCall& call;
    Check& verdict;
  };
  const bool guesses = check.world.strict || check.world.queries.guards_memory;
  if (!kernel_ || !walk(guesses_pointers(*kernel_, guesses), Pointers{*this, check})) return;
  for (const uint32_t index : kernel_->layout().tensor_maps) {
    if (!check_tensor_map_argument(check, index)) return;
  }
}

// A kernel need not use a map, nor all of one, and NVIDIA's libraries fill in unused ones with anything.
void check_tensor_map(Check& check, uint64_t address, uint64_t extent) {
  const World& world = check.world;
  if (world.queries.caller_is_nvidia(check.call.return_address)) return;
  if (const auto stray = find_stray_tensor(check, 0, address)) {
    Finding finding(stray->freed ? findings::kArgumentFreed : findings::kArgumentHostMemory,
                    fmt::format("{} was given {}", check.call.name(),
                                stray->freed ? "freed memory" : "host memory that the GPU cannot reach"));
    finding.add("address", fmt::format("{:#x}", address));
    if (stray->freed) add_history(finding, *stray->freed);
    check.warn_or_refuse(std::move(finding));
    return;
  }
  const auto block = world.strict ? world.tracker.device.find(address) : std::nullopt;
  if (!block || block->ended || block->memory == tracker::Memory::mapped || extent <= block->end() - address)
    return;
  Finding finding(findings::kDeviceRangeInvalid,
                  fmt::format("{} was given a tensor that ends {} past the end of its {}", check.call.name(),
                              support::exact_size(extent - (block->end() - address)), name(block->memory)));
  finding.severity = findings::Severity::warning;
  add_history(finding, *block);
  check.warn_or_refuse(std::move(finding));
}

Verdict KernelCall::explain(const CallFacts& call, const World& world, const LaunchShape& shape) const {
  if (handle_ == 0) return std::nullopt;
  // The check has found its facts stale.
  if (const auto* live = world.thread.find_live(Kind::function, handle_);
      kernel_ && live && live->note != kernel_)
    return KernelCall(handle_, kind_, nullptr, array_, extra_, world.thread.arguments, call.started)
        .explain(call, world, shape);
  if (call.result == CUDA_ERROR_INVALID_HANDLE) {
    const uint64_t context = call.context ? call.context : world.queries.current_context();
    return check_function_context(call.name(), world.tracker.objects, handle_,
                                  world.thread.find_live(Kind::green_context, context) ? 0 : context);
  }
  if (is_unfit_code(call.result))
    return explain_image(call.name(), call.result, kernel_ ? kernel_->image() : nullptr, world.queries);
  const bool rejected =
      call.result == CUDA_ERROR_INVALID_VALUE || call.result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  if (rejected && kernel_ && kernel_->layout().known && !kernel_->layout().parameters.empty()) {
    const tracker::KernelFacts::Layout& layout = kernel_->layout();
    if (!array_ && !extra_) return unreadable_argument_array(use(call), 0, layout.parameters.size());
    if (packed_.size && (*packed_.size == 0 || *packed_.size > layout.bytes))
      return check_buffer_size(use(call), *packed_.size, layout.bytes);
  }
  return explain_launch(use(call), shape, call.result, world.queries);
}

void add_suspects(Finding& finding, std::span<const PastArgument> arguments, CUdevice device,
                  const World& world) {
  constexpr size_t kSuspectsShown = 6;
  const bool reaches_pageable = reaches_pageable_memory(world.queries, std::max(device, 0));
  std::set<std::tuple<std::string_view, size_t, uint64_t>> tried;
  size_t shown = 0;
  for (const PastArgument& argument : arguments) {
    const std::tuple key(argument.kernel, argument.index, argument.address);
    if (shown == kSuspectsShown || tried.contains(key)) continue;
    const auto stray = find_stray(argument.index, argument.address, world.tracker,
                                  reaches_pageable || argument.from_library);
    // A free that came after the launch waited for it, or was ordered after it.
    if (stray && stray->freed && stray->freed->ended->tick > argument.launched) continue;
    tried.insert(key);
    if (!stray || may_be_a_base(world.tracker, argument.address) ||
        ends_a_range(argument, arguments, world.tracker))
      continue;
    ++shown;
    add_suspect(finding, support::shown_name(argument.kernel), *stray, argument.site);
  }
}

}  // namespace rollcage::rules
