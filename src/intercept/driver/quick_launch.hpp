#pragma once

#include "intercept/driver/launches.hpp"
#include "intercept/driver/quick_call.hpp"

namespace rollcage::intercept::driver {

class QuickLaunch : public QuickCall {
 public:
  using QuickCall::QuickCall;

  // Whether the driver may be called with no more checks.
  [[gnu::always_inline]] bool admit(CUstream stream, CUfunction function, const rules::LaunchShape& shape,
                                    void** array, void** extra) noexcept try {
    return !extra && begin(recorder::Role::launch, Site::brief, InCapture::go_on) &&
           approve(stream, function, shape, array);
  } catch (const std::exception&) {
    return false;
  }

  [[gnu::always_inline]] bool admit(const CUlaunchConfig* config, CUfunction function, void** array,
                                    void** extra) noexcept try {
    if (extra || !begin(recorder::Role::launch, Site::brief, InCapture::go_on) ||
        !can_read(config, sizeof *config))
      return false;
    rules::LaunchShape shape = shape_of(*config);
    if (config->numAttrs > 0 && !can_read(config->attrs, config->numAttrs * sizeof *config->attrs))
      return false;
    for (const CUlaunchAttribute& option : std::span(config->attrs, config->numAttrs)) {
      if (event_of(option) || hands_over_to_device(option)) return false;
      add_to_shape(option, shape);
    }
    return approve(config->hStream, function, shape, array);
  } catch (const std::exception&) {
    return false;
  }

  [[gnu::always_inline]] bool finish(CUresult result) {
    if (turn_.order) [[likely]] {
      turn_.order->end_kernel(turn_, result);
    } else if (result == CUDA_SUCCESS) {
      add_node();
    }
    return QuickCall::finish(result);
  }

 private:
  [[gnu::always_inline]] bool can_read(const void* pointer, uint64_t size) {
    return thread().arguments.can_read(pointer, size, record()->started);
  }

  [[gnu::always_inline]] bool approve(CUstream stream, CUfunction function, const rules::LaunchShape& shape,
                                      void** array) {
    record_shape(shape, record()->launch);
    if (!approve_order(stream)) return false;
    const auto* live = thread().find_live(Kind::function, word(function));
    const auto* facts = live ? static_cast<const KernelFacts*>(live->note.get()) : nullptr;
    if (!facts || !facts->is_prepared()) return false;
    record_kernel(*facts, *record());
    if (thread().process.tracker.captures.any()) [[unlikely]]
      return !thread().process.guarded && approve_capture(*facts, word(function), array) && enter_driver();
    if (!facts->layout().parameters.empty() && !approve_arguments(thread(), *facts, array, *record()))
      return false;
    if (thread().process.guarded && !note_guarded(thread(), word(function), array, *record())) [[unlikely]]
      return false;
    StreamOrder* order = thread().orders.of(*record());
    if (!order) return false;
    turn_ = order->begin_launch(*record(), thread_id(), word(function));
    return enter_driver();
  }

  // On its own, so that its loop has the registers.
  static bool approve_arguments(ThreadState& thread, const KernelFacts& facts, void* const* array,
                                recorder::CallRecord& record);

  // Whether no argument points into a freed array.
  static bool note_guarded(ThreadState& thread, uint64_t function, void* const* array,
                           const recorder::CallRecord& record);

  // A captured launch runs nothing, so its arguments need only be readable.
  struct Captured {
    tracker::Graph* graph;
    uint64_t function;
    void* const* array;
  };
  [[gnu::always_inline]] bool approve_capture(const KernelFacts& facts, uint64_t function,
                                              void* const* array) {
    captured_ = {thread().capture_of(record()->stream), function, array};
    if (!captured_.graph || !facts.layout().known || facts.function == 0 || thread().process.faults_can_hide)
      return false;
    record()->captured = 1;
    const std::span parameters(facts.layout().parameters);
    if (parameters.empty()) return true;
    support::ArgumentMemory& memory = thread().arguments;
    auto readable = memory.around(word(array), parameters.size() * sizeof *array, record()->started);
    for (size_t index = 0; index < parameters.size() && readable.end != 0; ++index) {
      if (!readable.holds(word(array[index]), parameters[index].size))
        readable = memory.around(word(array[index]), parameters[index].size, record()->started);
    }
    return readable.end != 0;
  }

  // A node that is missed here is one that is not checked.
  [[gnu::always_inline]] void add_node() noexcept try {
    const auto& context = thread().fate_of_context(record()->context);
    const auto& function = thread().fate_of(Kind::function, captured_.function);
    if (function && function->object.note)
      thread().process.tracker.graphs.add_captured(
          *captured_.graph, {name(), record()->site, function, context, captured_.array}, thread_id());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }

  StreamOrder::Turn turn_;
  Captured captured_;  // only a capture sets and reads it
};

}  // namespace rollcage::intercept::driver
