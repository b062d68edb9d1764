#pragma once

#include "intercept/driver/call.hpp"
#include "intercept/driver/code_facts.hpp"
#include "rules/launches.hpp"

// Handlers for launches.
namespace rollcage::intercept::driver {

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
  bool check_array(Call& call);
  bool check_buffer(Call& call);
  uint64_t value(formats::ParameterSlot slot) const;
  bool ends_a_range(Call& call, uint64_t address) const;
  bool check_pointer(Call& call, formats::ParameterSlot slot, uint64_t address);
  [[gnu::cold]] bool check_doubtful_pointer(Call& call, formats::ParameterSlot slot, uint64_t address);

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

 private:
  const CUlaunchConfig* config_;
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
