#include "intercept/driver/launches.hpp"

#include "intercept/driver/devices.hpp"
#include "intercept/driver/modules.hpp"
#include "recorder/store.hpp"
#include "rules/handles.hpp"
#include "support/text.hpp"

namespace rollcage::intercept::driver {
namespace {

rules::LaunchLimits limits_of(const KernelArguments& arguments, const rules::LaunchShape& shape) {
  const CUdevice device = current_device();
  rules::LaunchLimits limits = rules::ask_for_limits(
      [&](CUdevice_attribute name) { return attribute(name, device); },
      [&](CUfunction_attribute name) { return attribute(name, arguments.kind(), arguments.function()); });
  int resident_blocks = 0;
  if (shape.cooperative) {
    ask(real.cuOccupancyMaxActiveBlocksPerMultiprocessor, &resident_blocks,
        reinterpret_cast<CUfunction>(arguments.function()),
        static_cast<int>(shape.block[0] * shape.block[1] * shape.block[2]), size_t{shape.shared_bytes});
  }
  limits.multiprocessor_blocks = resident_blocks;
  size_t total_bytes = 0;
  ask(real.cuMemGetInfo_v2, &limits.free_bytes, &total_bytes);
  return limits;
}

}  // namespace

void Launch::check(Call& call) {
  checked_ = true;
  const bool readable = arguments_.check(call);
  if (!arguments_.facts()) return;
  recorder::CallRecord& record = call.record();
  arguments_.facts()->record_in(record);
  record_shape(shape_, record.launch);
  if (call.is_captured()) {
    recorder::note_kernel(support::shown_name(arguments_.facts()->name()), recorder::NoteKind::captured,
                          "captured", record.site);
  }
  if (readable) arguments_.check_pointers(call, record.launch);
}

Verdict Launch::explain(Call& call) {
  if (!checked_ || arguments_.function() == 0) return std::nullopt;
  const rules::LaunchUse use = arguments_.use(call);
  switch (call.result()) {
    case CUDA_ERROR_INVALID_HANDLE:
      return rules::check_function_context(
          call.name(), call.tracker().objects, arguments_.function(),
          call.thread().find_live(Kind::green_context, call.context()) ? 0 : call.context());
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
      return rules::cooperative_grid_too_large(use, shape_, limits_of(arguments_, shape_));
    case CUDA_ERROR_OUT_OF_MEMORY: return rules::check_frame(use, limits_of(arguments_, shape_), true);
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES: {
      if (Verdict verdict = arguments_.explain(call)) return verdict;
      const rules::LaunchLimits limits = limits_of(arguments_, shape_);
      if (Verdict verdict = rules::check_shape(use, shape_, limits)) return verdict;
      return rules::check_frame(use, limits, false);
    }
    default: return explain_image(call, arguments_.facts() ? arguments_.facts()->image() : nullptr);
  }
}

void ConfiguredLaunch::check(Call& call) {
  if (!call.check_readable(config_, sizeof *config_, "config")) return;
  call.set_stream(word(config_->hStream));
  if (!call.check_handle(Kind::stream, word(config_->hStream), "hStream")) return;
  shape_ = shape_of(*config_);
  if (config_->numAttrs > 0 &&
      !call.check_readable(config_->attrs, config_->numAttrs * sizeof *config_->attrs, "attrs"))
    return;
  for (const CUlaunchAttribute& option : std::span(config_->attrs, config_->numAttrs)) {
    if (!call.check_handle(Kind::event, word(read_option(option, shape_)), "attrs")) return;
  }
  Launch::check(call);
}

// A launch can record events, through which other streams join its capture.
void ConfiguredLaunch::update(Call& call) {
  for (const CUlaunchAttribute& option : std::span(config_->attrs, config_->numAttrs)) {
    if (CUevent event = read_option(option, shape_))
      call.tracker().captures.record(word(event), call.stream());
  }
}

void MultiDeviceLaunch::check(Call& call) {
  if (count_ == 0 || !call.check_readable(launches_, count_ * sizeof *launches_, "launchParamsList")) return;
  for (const CUDA_LAUNCH_PARAMS& launch : std::span(launches_, count_)) {
    if (!call.check_handle(Kind::stream, word(launch.hStream), "hStream") ||
        !call.check_handle(Kind::function, word(launch.function), "function")) {
      return;
    }
    KernelArguments(word(launch.function), launch.kernelParams, nullptr).check(call);
    if (call.answered()) return;
  }
}

}  // namespace rollcage::intercept::driver
