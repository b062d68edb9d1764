#include "intercept/driver/quick_launch.hpp"

#include "intercept/driver/guarded_memory.hpp"

namespace rollcage::intercept::driver {
namespace {

// Ends the walk at the first doubt.
struct QuickVisitor : KeptPointers {
  [[gnu::always_inline]] bool entry(size_t /*index*/, const void* start, uint64_t size) {
    if (readable.holds(word(start), size)) [[likely]]
      return true;
    readable = thread.arguments.around(word(start), size, now);
    return readable.end != 0;
  }
  [[gnu::always_inline]] bool pointer(formats::ParameterSlot /*slot*/, uint64_t address) {
    return thread.is_live_device_memory(address);
  }

  ThreadState& thread;
  support::ArgumentMemory::Span readable;
  uint64_t now;
};

// For a kernel with parameters.
bool approve_arguments(ThreadState& thread, const KernelFacts& kernel, void* const* array, uint64_t now,
                       recorder::LaunchRecord& record) {
  const auto readable = thread.arguments.around(word(array), kernel.parameters().size() * sizeof *array, now);
  return readable.end != 0 &&
         rules::walk_arguments(
             kernel, [array](size_t index) { return array[index]; },
             rules::guesses_pointers(kernel, thread.world.strict),
             QuickVisitor{KeptPointers(record), thread, readable, now}) &&
         std::ranges::all_of(kernel.layout().tensor_maps, [&](uint32_t index) {
           const uint64_t address = rules::word_at(array[index], 0);
           return !thread.process.tracker.tensor_maps.site_of(address) ||
                  thread.is_live_device_memory(address);
         });
}

// The next two are the same for arguments on the stack or the heap, whose pointers the thread has met before.
// They call nothing, so their loops have all the registers.

// As ArgumentMemory::stack_or_heap_around, but the stack's span stays in registers.
struct PlainMemory {
  [[gnu::always_inline]] bool holds(const void* start, uint64_t size) const {
    if (stack.holds(word(start), size)) [[likely]]
      return true;
    return memory.heap().holds(word(start), size);
  }

  const support::ArgumentMemory& memory;
  support::ArgumentMemory::Span stack = memory.used_stack();
};

struct KnownPointers : KeptPointers {
  [[gnu::always_inline]] bool pointer(formats::ParameterSlot /*slot*/, uint64_t address) {
    return thread.is_known_live(address);
  }

  ThreadState& thread;
};

[[gnu::hot, gnu::noinline]] bool approve_plain_array(ThreadState& thread, const tracker::LaunchPlan& plan,
                                                     void* const* array, recorder::LaunchRecord& record) {
  struct Visitor : KnownPointers {
    [[gnu::always_inline]] bool entry(size_t /*index*/, const void* start, uint64_t size) const {
      return memory.holds(start, size);
    }

    PlainMemory memory;
  } visitor{{KeptPointers(record), thread}, {thread.arguments}};
  if (!visitor.memory.holds(array, plan.parameters().size() * sizeof *array)) [[unlikely]]
    return false;
  return rules::walk_arguments(
      plan, [array](size_t index) { return array[index]; },
      rules::guesses_pointers(plan, thread.world.strict), visitor);
}

[[gnu::hot, gnu::noinline]] bool approve_plain_buffer(ThreadState& thread, const tracker::LaunchPlan& plan,
                                                      void* const* extra, recorder::LaunchRecord& record) {
  using State = rules::PackedArguments::State;
  const PlainMemory memory{thread.arguments};
  rules::PackedArguments packed;
  const State state = packed.read(extra, plan, [&](const void* start, uint64_t size, const char* /*name*/) {
    return memory.holds(start, size);
  });
  if (state != State::readable) [[unlikely]] {
    record.partial = 1;
    return state == State::unknown;
  }
  return rules::walk_arguments(
      plan, [&](size_t index) { return packed.buffer + plan.parameters()[index].offset; },
      rules::guesses_pointers(plan, thread.world.strict), KnownPointers{KeptPointers(record), thread});
}

// Whether the plan and the thread's caches settle that the arguments are sound.
[[gnu::always_inline]] inline bool approve_by_plan(ThreadState& thread, const tracker::LaunchPlan& plan,
                                                   void* const* array, void* const* extra,
                                                   recorder::LaunchRecord& record) {
  if (!plan.has_parameters || thread.process.guarded || thread.process.tracker.captures.any()) [[unlikely]]
    return false;
  if (plan.count == 0) [[unlikely]]
    return true;
  if (!extra) return approve_plain_array(thread, plan, array, record);
  return !array && approve_plain_buffer(thread, plan, extra, record);
}

}  // namespace

bool QuickLaunch::read(const CUlaunchConfig* config, rules::LaunchShape& shape) noexcept try {
  support::ArgumentMemory& memory = ThreadState::get().arguments;
  const auto can_read = [&](const void* address, uint64_t size) {
    if (memory.stack_or_heap_around(word(address), size).end != 0) [[likely]]
      return true;
    if (!read_at_) read_at_ = support::ticks();
    return memory.can_read(address, size, read_at_);
  };
  if (!can_read(config, sizeof *config)) [[unlikely]]
    return false;
  shape = shape_of(*config);
  if (config->numAttrs > 0 && !can_read(config->attrs, config->numAttrs * sizeof *config->attrs)) [[unlikely]]
    return false;
  for (const CUlaunchAttribute& option : std::span(config->attrs, config->numAttrs)) {
    if (event_of(option) || hands_over_to_device(option)) [[unlikely]]
      return false;
    add_to_shape(option, shape);
  }
  return true;
} catch (const std::exception&) {
  return false;
}

bool QuickLaunch::approve_unplanned(uint64_t function, void* const* array, void* const* extra) {
  const auto* live = thread().find_live(Kind::function, function);
  const auto* facts = live ? static_cast<const KernelFacts*>(live->note.get()) : nullptr;
  // Another thread may have got the handle again since the plan was found, with facts that are not prepared.
  if (!facts || !facts->is_prepared() || extra) return false;
  GuardedMemory* guarded = thread().process.guarded;
  if (thread().process.tracker.captures.any()) return !guarded && approve_capture(*facts, function, array);
  recorder::CallRecord& call = *record();
  if (!facts->parameters().empty() && !approve_arguments(thread(), *facts, array, now(), call.launch))
    return false;
  // This fails if an argument points into a freed array.
  return !guarded ||
         guarded->ledger().note_launch({thread().note_of<const KernelFacts>(Kind::function, function), array,
                                        GuardedMemory::stream_of(call.context, call.stream), call.site,
                                        call.started, false});
}

// A captured launch runs nothing, so its arguments need only be readable.
bool QuickLaunch::approve_capture(const KernelFacts& facts, uint64_t function, void* const* array) {
  captured_ = {thread().capture_of(record()->stream), function, array};
  if (!captured_.graph || !facts.layout().known || facts.function == 0 || thread().process.faults_can_hide)
    return false;
  record()->captured = 1;
  const std::span parameters = facts.parameters();
  if (parameters.empty()) return true;
  support::ArgumentMemory& memory = thread().arguments;
  auto readable = memory.around(word(array), parameters.size() * sizeof *array, now());
  for (size_t index = 0; index < parameters.size() && readable.end != 0; ++index) {
    if (!readable.holds(word(array[index]), parameters[index].size))
      readable = memory.around(word(array[index]), parameters[index].size, now());
  }
  return readable.end != 0;
}

bool QuickLaunch::admit(CUstream stream, CUfunction function, const rules::LaunchShape& shape, void** array,
                        void** extra) noexcept try {
  // The processor has mostly forgotten these pages since the last launch. It finds them all at once here,
  // while the stack is read, and not one after another later on.
  ThreadState& own = ThreadState::get();
  __builtin_prefetch(&own.plan_place(word(function)));
#pragma GCC unroll 5
  for (const void* place : own.last_written) __builtin_prefetch(place);
  if (!begin(own, recorder::Role::launch, Site::brief, InCapture::go_on)) [[unlikely]]
    return false;
  recorder::CallRecord& call = *record();
  record_shape(shape, call.launch);
  if (!approve_order(stream)) [[unlikely]]
    return false;
  const tracker::LaunchPlan* plan = own.plan_of(word(function));
  if (!plan) [[unlikely]]
    return false;
  record_kernel(*plan, call);
  if (!approve_by_plan(own, *plan, array, extra, call.launch)) [[unlikely]] {
    if (!approve_unplanned(word(function), array, extra)) return false;
    if (call.captured) return enter_driver();
  }
  StreamOrder* order = own.orders.of(call);
  if (!order) [[unlikely]]
    return false;
  turn_ = order->begin_launch(call, thread_id(), word(function));
  own.last_written = {&call, thread_record(), order, &order->lane(), turn_.queued};
  return enter_driver();
} catch (const std::exception&) {
  return false;
}

bool QuickLaunch::finish(CUresult result) noexcept {
  if (turn_.order) [[likely]] {
    turn_.order->end_kernel(turn_, result);
  } else if (result == CUDA_SUCCESS) {
    add_node();
  }
  return QuickCall::finish(result);
}

// A node that is missed here is one that is not checked.
void QuickLaunch::add_node() noexcept try {
  const auto& context = thread().fate_of_context(record()->context);
  const auto& function = thread().fate_of(Kind::function, captured_.function);
  if (function && function->object.note)
    thread().process.tracker.graphs.add_captured(
        *captured_.graph, {name(), record()->site, function, context, captured_.array}, thread_id());
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace rollcage::intercept::driver
