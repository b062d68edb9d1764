#pragma once

#include "intercept/driver/call.hpp"
#include "intercept/driver/code_facts.hpp"
#include "rules/launches.hpp"

// Handlers for launches.
namespace rollcage::intercept::driver {

// Linux puts no mapping that a program or the driver allocates outside this range, bar a fixed-address
// executable's own data; sizes and strides are nearly always below it.
constexpr bool looks_like_address(uint64_t value) {
  return value >= uint64_t{1} << 32 && value < uint64_t{1} << 47;
}

inline uint64_t word_at(const void* start, uint64_t offset) {
  uint64_t value = 0;
  std::memcpy(&value, static_cast<const char*>(start) + offset, sizeof value);
  return value;
}

inline rules::LaunchShape shape_of(const CUlaunchConfig& config) {
  return {{config.gridDimX, config.gridDimY, config.gridDimZ},
          {config.blockDimX, config.blockDimY, config.blockDimZ},
          config.sharedMemBytes};
}

// Adds to the shape, and returns the option's event if it has one.
inline CUevent read_option(const CUlaunchAttribute& option, rules::LaunchShape& shape) {
  if (option.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) shape.cooperative = option.value.cooperative != 0;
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
  record.cooperative = shape.cooperative;
  record.shared_bytes = shape.shared_bytes;
  std::memset(record.pointers, 0, sizeof record.pointers);
}

// Fills a record's pointers for as long as there is room.
class KeptPointers {
 public:
  explicit KeptPointers(recorder::LaunchRecord& record)
      : next_(record.pointers), end_(std::end(record.pointers)) {}
  void add(uint64_t parameter, uint64_t address) {
    if (next_ != end_ && parameter <= UINT8_MAX) *next_++ = parameter << 56 | address;
  }

 private:
  uint64_t* next_;
  uint64_t* end_;
};

// A kernel and the arguments that it is given, in either of the two forms that the API has.
class KernelArguments {
 public:
  KernelArguments(uint64_t function, void** array, void** extra)
      : function_(function), array_(array), extra_(extra) {}

  // Objects to arguments that the driver could not read. False if they are not to be read, for whatever
  // reason.
  bool check(Call& call);
  // Once check() has passed: objects to stray pointers, and keeps the pointers in `record`.
  void check_pointers(Call& call, recorder::LaunchRecord& record);
  Verdict explain(Call& call) const;

  uint64_t function() const { return function_; }
  Kind kind() const { return kind_; }
  // Null for a kernel that we did not see being made.
  KernelFacts* facts() const { return facts_; }
  rules::LaunchUse use(const Call& call) const;

 private:
  // As Call::object, unless what we know of the kernel turns out to be stale. That is then forgotten.
  bool object(Call& call, Finding finding);
  // Whether every argument of 8 bytes is taken for an address.
  bool guesses(const Call& call) const { return call.is_strict() && !facts_->is_from_library(); }
  bool check_array(Call& call);
  bool check_buffer(Call& call);
  uint64_t value(formats::ParameterSlot slot) const;
  bool ends_a_range(Call& call, uint64_t address) const;
  bool check_pointer(Call& call, formats::ParameterSlot slot);

  uint64_t function_;
  void** array_;
  void** extra_;
  Kind kind_ = Kind::function;
  KernelFacts* facts_ = nullptr;
  const char* buffer_ = nullptr;
  std::optional<uint64_t> buffer_size_;
};

class Launch : public Handler {
 public:
  Launch(CUfunction function, const rules::LaunchShape& shape, void** array, void** extra)
      : shape_(shape), arguments_(word(function), array, extra) {}
  void check(Call& call) override;
  Verdict explain(Call& call) override;
  bool explains_out_of_memory() const override { return true; }

 protected:
  rules::LaunchShape shape_;

 private:
  KernelArguments arguments_;
  bool checked_ = false;
};

class ConfiguredLaunch : public Launch {
 public:
  ConfiguredLaunch(const CUlaunchConfig* config, CUfunction function, void** array, void** extra)
      : Launch(function, {}, array, extra), config_(config) {}
  void check(Call& call) override;
  void update(Call& call) override;

 private:
  const CUlaunchConfig* config_;
};

// cuParamSetv, which gives the arguments of the oldest kind of launch.
class SetArguments : public Handler {
 public:
  SetArguments(const void* bytes, uint64_t size) : bytes_(bytes), size_(size) {}
  void check(Call& call) override {
    if (size_ > 0) call.check_readable(bytes_, size_, "ptr");
  }

 private:
  const void* bytes_;
  uint64_t size_;
};

class MultiDeviceLaunch : public Handler {
 public:
  MultiDeviceLaunch(const CUDA_LAUNCH_PARAMS* launches, unsigned count)
      : launches_(launches), count_(count) {}
  void check(Call& call) override;

 private:
  const CUDA_LAUNCH_PARAMS* launches_;
  unsigned count_;
};

}  // namespace rollcage::intercept::driver
