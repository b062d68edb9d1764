#include "intercept/driver/failures.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "findings/catalogue/process.hpp"
#include "intercept/driver/callers.hpp"
#include "intercept/driver/captures.hpp"
#include "intercept/driver/causes.hpp"
#include "intercept/driver/faults.hpp"
#include "intercept/driver/modules.hpp"
#include "intercept/guard/guard.hpp"
#include "rules/handles.hpp"
#include "rules/memory.hpp"
#include "rules/sticky.hpp"
#include "support/text.hpp"

namespace rollcage::intercept::driver {
namespace {

bool is_probe(const Call& call, const Handler& handler) {
  const CUresult result = call.result();
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return !handler.explains_out_of_memory();
  return result == CUDA_ERROR_NOT_READY || result == CUDA_ERROR_DEINITIALIZED ||
         call.entry().every_failure_is_probe || std::ranges::count(call.entry().probes, result) > 0;
}

// What the driver logged about this thread's latest failure; it keeps a log from CUDA 12.9 on.
// A line is "[TIME][THREAD][CUDA][E] TEXT", and each failure's last says "Returning CODE ... from NAME".
std::string driver_log(const Call& call) {
  std::string buffer(25'600, '\0');
  size_t size = buffer.size();
  if (ask(real.cuLogsDumpToMemory, nullptr, buffer.data(), &size, 0U) != CUDA_SUCCESS) return {};
  buffer.resize(std::min(size, buffer.size()));
  const std::string thread = fmt::format("][{}][", pthread_self());
  std::vector<std::string> pending;
  std::vector<std::string> latest;
  for (const std::string_view line : support::split(buffer, '\n')) {
    const size_t start = line.find("] ");
    if (start == std::string_view::npos || line.find(thread) > start) continue;
    const std::string_view text = line.substr(start + 2);
    if (!text.starts_with("Returning ")) {
      pending.emplace_back(support::abbreviated(text, 400));
      continue;
    }
    latest = std::exchange(pending, {});
    if (text.find(call.name()) == std::string_view::npos) latest.clear();
  }
  return support::join(latest, "\n");
}

Verdict explain_parameters(Call& call) {
  for (size_t index = 0; index < call.arguments().size(); ++index) {
    const Parameter& parameter = call.entry().parameters[index];
    const uint64_t value = call.arguments()[index];
    if (parameter.use == Parameter::Use::handle) {
      const auto object = call.tracker().objects.find(value);
      if (!object || !object->ended || !serves_as(object->kind, parameter.kind) ||
          ProcessState::get().made_unseen[static_cast<size_t>(parameter.kind)])
        continue;
      return rules::ended_handle({call.name(), parameter.name, parameter.kind, value}, *object);
    }
    if (parameter.use == Parameter::Use::device_address && call.result() == CUDA_ERROR_INVALID_VALUE) {
      const auto block = call.tracker().device.find(value);
      if (block && block->ended) return rules::ended_block(call.name(), value, *block);
    }
  }
  return std::nullopt;
}

Verdict find_cause(Call& call, Handler& handler) {
  const ProcessState& process = ProcessState::get();
  const CUresult result = call.result();
  if (process.forked_after_use)
    return rules::use_after_fork(call.name(), process.initialized_by, process.first_use);
  if (result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED) {
    if (Verdict verdict = explain_parameters(call)) return verdict;
    return rules::check_current_context(call.name(), call.tracker().objects, current_context(),
                                        call.thread().context_released);
  }
  if (result == CUDA_ERROR_STREAM_DETACHED) {
    if (Verdict verdict = rules::check_detached_stream(call.name(), call.tracker().objects, call.stream()))
      return verdict;
  }
  if (Verdict verdict = handler.explain(call)) return verdict;
  return explain_parameters(call);
}

// The runtime tries some calls with no context, and only on failure sets one up and tries again.
bool is_lazy_start(const Call& call) {
  const CUresult result = call.result();
  const bool unprepared = result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED;
  if (ProcessState::get().forked_after_use) return false;
  return result == CUDA_ERROR_NOT_INITIALIZED || (unprepared && caller_is_runtime(call));
}

// Libraries such as NCCL ask the runtime about each of their kernels, to learn which this GPU can run. The
// driver sees the same lookup as it does before a launch.
bool is_search_for_code(Call& call) {
  return is_unfit_code(call.result()) && call.entry().role != recorder::Role::launch &&
         caller_is_runtime(call) && !runtime_is_using_code(call);
}

}  // namespace

void explain_failure(Call& call, Handler& handler) {
  if (rules::is_sticky(call.result())) return follow_fault(call);
  if (call.result() == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) return report_broken_capture(call);
  forget_cause(call.result());
  if (is_probe(call, handler) || is_lazy_start(call) || is_search_for_code(call)) return;
  const std::string log = driver_log(call);  // before our own questions add to it
  Verdict verdict = find_cause(call, handler);
  if (!verdict && user_settings().strict && call.result() != CUDA_ERROR_OUT_OF_MEMORY) {
    verdict = Finding(findings::kCallFailed,
                      fmt::format("{} failed with {}", call.name(), result_name(call.result())));
  }
  if (!verdict) return;
  if (!log.empty()) verdict->add("driver log", log);
  call.report_failure(std::move(*verdict), "the driver returned");
}

}  // namespace rollcage::intercept::driver
