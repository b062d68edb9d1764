#pragma once

#include "rules/argument_walk.hpp"
#include "rules/check.hpp"
#include "rules/launches.hpp"
#include "rules/packed_arguments.hpp"

// A kernel's arguments: whether the driver can read them, and where they point.
namespace rollcage::rules {

// A kernel and the arguments that it is given, in either of the two forms that the API has.
class KernelCall {
 public:
  KernelCall() = default;
  // `kernel` is prepared, or null if we did not see it being made. This reads only memory that is there.
  KernelCall(uint64_t handle, Kind kind, std::shared_ptr<const tracker::KernelFacts> kernel,
             void* const* array, void* const* extra, support::ArgumentMemory& memory, uint64_t now);

  // For one that has its arguments, and that outlives this.
  explicit KernelCall(const tracker::Node& node);

  uint64_t handle() const { return handle_; }
  const tracker::KernelFacts* kernel() const { return kernel_.get(); }

  const std::shared_ptr<const tracker::KernelFacts>& shared_kernel() const { return kernel_; }
  LaunchUse use(const CallFacts& call) const;

  Kind kind() const { return kind_; }
  // Where each is. Empty if they cannot be read.
  std::vector<void*> argument_addresses() const;
  // As the kernel lays them out. Empty if they cannot be read.
  std::string packed_arguments() const;

  // Does nothing, and returns false, unless there are arguments and all can be read.
  template <class Visitor>
  bool walk(bool guesses, Visitor&& visitor) const {
    return state_ == State::readable &&
           walk_arguments(
               *kernel_, [&](size_t index) { return locate(index); }, guesses, visitor);
  }

  // Before any call that takes arguments, and then before a launch.
  void check_readable(Check& check) const;
  void check_pointers(Check& check) const;
  // After the driver has rejected the launch.
  Verdict explain(const CallFacts& call, const World& world, const LaunchShape& shape) const;

 private:
  enum class State : uint8_t { unknown, readable, bad_array, bad_entry, bad_extra, bad_buffer_size };

  State read_array(support::ArgumentMemory& memory, uint64_t now);
  State read_extra(support::ArgumentMemory& memory, uint64_t now);
  const void* locate(size_t index) const {
    return array_ ? array_[index] : packed_.buffer + kernel_->layout().parameters[index].offset;
  }
  // Asks the driver again. Nothing is held against a kernel without this.
  bool is_stale(const Queries& queries) const;
  bool warn_or_refuse(Check& check, Finding finding) const;
  bool ends_a_range(const tracker::Tracker& tracker, uint64_t address) const;
  bool may_follow(formats::ParameterSlot slot) const;
  bool check_pointer(Check& check, formats::ParameterSlot slot, uint64_t address) const;
  bool check_tensor_map_argument(Check& check, uint32_t index) const;

  uint64_t handle_ = 0;
  std::shared_ptr<const tracker::KernelFacts> kernel_;
  void* const* array_ = nullptr;
  void* const* extra_ = nullptr;
  PackedArguments packed_;
  Kind kind_ = Kind::function;
  State state_ = State::unknown;
  // What could not be read: an entry of the array, or a part of `extra`.
  size_t bad_index_ = 0;
  const char* bad_name_ = nullptr;
  const void* bad_address_ = nullptr;
  uint64_t bad_size_ = 0;
};

// Before a tensor map is made for the memory at `address`. It reaches at least `extent` bytes.
void check_tensor_map(Check& check, uint64_t address, uint64_t extent);

// An argument of a launch that may have faulted.
struct PastArgument {
  std::string_view kernel;
  size_t index;
  uint64_t address;
  uint64_t site;
  uint64_t launched;  // support::ticks()
  bool from_library;
};

// Arguments that are too doubtful to warn of at a launch are worth naming once something has faulted.
void add_suspects(Finding& finding, std::span<const PastArgument> arguments, CUdevice device,
                  const World& world);

}  // namespace rollcage::rules
