#include "rules/failures.hpp"

#include <fmt/core.h>

#include "findings/catalogue/process.hpp"
#include "rules/handles.hpp"
#include "rules/images.hpp"
#include "rules/memory.hpp"

namespace rollcage::rules {
namespace {

bool lacks_context(CUresult result) {
  return result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

bool is_probe(const CallFacts& call) {
  // A launch can run out of memory for a cause that no retry will cure.
  if (call.result == CUDA_ERROR_OUT_OF_MEMORY) return !call.signature.launches;
  return call.result == CUDA_ERROR_NOT_READY || call.result == CUDA_ERROR_DEINITIALIZED ||
         call.signature.every_failure_is_probe || std::ranges::count(call.signature.probes, call.result) > 0;
}

// The runtime tries some calls with no context, and only on failure sets one up and tries again.
bool is_lazy_start(const CallFacts& call, const World& world) {
  if (world.tracker.forked_after_use) return false;
  return call.result == CUDA_ERROR_NOT_INITIALIZED ||
         (lacks_context(call.result) && world.queries.caller_is_runtime(call.return_address));
}

// Libraries such as NCCL ask the runtime about each of their kernels, to learn which this GPU can run. The
// driver sees the same lookup as it does before a launch.
bool is_search_for_code(const CallFacts& call, const Queries& queries) {
  return is_unfit_code(call.result) && !call.signature.launches &&
         queries.caller_is_runtime(call.return_address) && !queries.runtime_is_using_code(call.site);
}

Verdict explain_parameters(const CallFacts& call, const World& world) {
  for (size_t index = 0; index < call.arguments.size(); ++index) {
    const Parameter& parameter = call.signature.parameters[index];
    const uint64_t value = call.arguments[index];
    if (parameter.use == Parameter::Use::handle) {
      if (Verdict verdict = explain_handle(call.name(), world, parameter.kind, value)) return verdict;
    } else if (parameter.use == Parameter::Use::device_address && call.result == CUDA_ERROR_INVALID_VALUE) {
      const auto block = world.tracker.device.find(value);
      if (block && block->ended) return ended_block(call.name(), value, *block);
    }
  }
  return std::nullopt;
}

Verdict find_cause(const CallFacts& call, const World& world, const std::function<Verdict()>& particular) {
  const tracker::Tracker& tracker = world.tracker;
  if (tracker.forked_after_use) return use_after_fork(call.name(), tracker.initialized_by, tracker.first_use);
  if (lacks_context(call.result)) {
    if (Verdict verdict = explain_parameters(call, world)) return verdict;
    return check_current_context(call.name(), tracker.objects, world.queries.current_context(),
                                 world.thread.context_released);
  }
  if (call.result == CUDA_ERROR_STREAM_DETACHED) {
    if (Verdict verdict = check_detached_stream(call.name(), tracker.objects, call.stream)) return verdict;
  }
  if (Verdict verdict = particular()) return verdict;
  return explain_parameters(call, world);
}

}  // namespace

bool is_expected_failure(const CallFacts& call, const World& world) {
  return is_probe(call) || is_lazy_start(call, world) || is_search_for_code(call, world.queries);
}

Verdict explain_failure(const CallFacts& call, const World& world, std::string_view result_name,
                        const std::function<Verdict()>& particular) {
  Verdict verdict = find_cause(call, world, particular);
  if (verdict || !world.strict || call.result == CUDA_ERROR_OUT_OF_MEMORY) return verdict;
  return Finding(findings::kCallFailed, fmt::format("{} failed with {}", call.name(), result_name));
}

}  // namespace rollcage::rules
