#pragma once

#include "intercept/driver/call.hpp"
#include "rules/arguments.hpp"

// Handlers for launches.
namespace rollcage::intercept::driver {

using tracker::KernelFacts;

inline rules::LaunchShape shape_of(const CUlaunchConfig& config) {
  return {{config.gridDimX, config.gridDimY, config.gridDimZ},
          {config.blockDimX, config.blockDimY, config.blockDimZ},
          config.sharedMemBytes};
}

inline void add_to_shape(const CUlaunchAttribute& option, rules::LaunchShape& shape) {
  if (option.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) shape.cooperative = option.value.cooperative != 0;
  if (option.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
    shape.overlaps = option.value.programmaticStreamSerializationAllowed != 0;
}

inline bool hands_over_to_device(const CUlaunchAttribute& option) {
  return option.id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE;
}

// Null if it has none.
inline CUevent event_of(const CUlaunchAttribute& option) {
  if (option.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) return option.value.programmaticEvent.event;
  return option.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT ? option.value.launchCompletionEvent.event
                                                                  : nullptr;
}

// Field by field: a copy of a whole one just built would wait for its small stores to land.
inline void record_shape(const rules::LaunchShape& shape, recorder::LaunchRecord& record) {
#pragma GCC unroll 3
  for (size_t axis = 0; axis < 3; ++axis) {
    record.grid[axis] = shape.grid[axis];
    record.block[axis] = static_cast<uint16_t>(std::min<uint32_t>(shape.block[axis], UINT16_MAX));
  }
  record.zeros = 0;
  record.shared_bytes = std::min<uint32_t>(shape.shared_bytes, (1 << 28) - 1);
  record.cooperative = shape.cooperative;
  record.overlaps = shape.overlaps;
  record.from_library = record.partial = 0;
  std::memset(record.pointers, 0, sizeof record.pointers);
}

// Call after record_shape, with a KernelFacts or a LaunchPlan.
template <class Kernel>
void record_kernel(const Kernel& facts, recorder::CallRecord& record) {
  record.kernel = facts.recorded_name();
  record.launch.from_library = facts.is_from_library();
  record.launch.partial = facts.may_hide_pointers();
}

// Fills a record's pointers for as long as there is room.
class KeptPointers {
 public:
  explicit KeptPointers(recorder::LaunchRecord& record) : record_(record), next_(record.pointers) {}
  void plausible(uint64_t parameter, uint64_t address) {
    if (next_ != std::end(record_.pointers) && parameter <= UINT8_MAX) [[likely]] {
      *next_++ = parameter << 56 | address;
    } else {
      record_.partial = 1;
    }
  }
  void zero(uint64_t parameter) {
    if (parameter < 8 * sizeof record_.zeros) [[likely]] {
      record_.zeros |= 1 << parameter;
    } else {
      record_.partial = 1;
    }
  }

 private:
  recorder::LaunchRecord& record_;
  uint64_t* next_;
};

// At a kernel's first use, this asks the driver about it.
rules::KernelCall read_kernel_call(Call& call, uint64_t function, void* const* array, void* const* extra);

// Call once the driver has accepted the kernel, and has therefore loaded it.
void note_function(Call& call, const rules::KernelCall& kernel);

class Launch : public Handler {
 public:
  Launch(CUfunction function, const rules::LaunchShape& shape, void** array, void** extra)
      : shape_(shape), function_(word(function)), array_(array), extra_(extra) {}
  void record(Call& call) override;
  void check(Check& check) const override;
  std::optional<CUresult> forward(Call& call) override;
  void update(Call& call) override;
  Verdict explain(const CallFacts& call, const World& world) const override {
    return kernel_.explain(call, world, shape_);
  }

 protected:
  rules::LaunchShape shape_;
  bool device_can_change_ = false;  // the node that a capture makes of it

 private:
  uint64_t function_;
  void** array_;
  void** extra_;
  rules::KernelCall kernel_;
};

class ConfiguredLaunch : public Launch {
 public:
  ConfiguredLaunch(const CUlaunchConfig* config, CUfunction function, void** array, void** extra)
      : Launch(function, {}, array, extra), config_(config) {}
  void record(Call& call) override;
  void check(Check& check) const override;
  void update(Call& call) override;

 private:
  std::span<const CUlaunchAttribute> options() const { return {config_->attrs, config_->numAttrs}; }

  const CUlaunchConfig* config_;
};

// A stream or an event that has ended does no harm in a configuration that the driver is only asked about.
class AskAboutLaunch : public Handler {
 public:
  explicit AskAboutLaunch(const CUlaunchConfig* config) : config_(config) {}
  void check(Check& check) const override;

 private:
  const CUlaunchConfig* config_;
};

class MultiDeviceLaunch : public Handler {
 public:
  MultiDeviceLaunch(const CUDA_LAUNCH_PARAMS* launches, unsigned count) : launches_(launches, count) {}
  void record(Call& call) override;
  void check(Check& check) const override;

 private:
  std::span<const CUDA_LAUNCH_PARAMS> launches_;
  std::vector<rules::KernelCall> kernels_;
};

}  // namespace rollcage::intercept::driver
