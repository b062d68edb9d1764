#include "intercept/driver/guarded_memory.hpp"

#include <fmt/core.h>

#include "cuda/codes.hpp"
#include "intercept/driver/bind.hpp"
#include "intercept/driver/call.hpp"
#include "intercept/failures/out_of_memory.hpp"
#include "intercept/guard/guard.hpp"
#include "recorder/callbacks.hpp"
#include "rules/overruns.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace rollcage::intercept::driver {
namespace {

struct ClientThread {
  static ClientThread& get() { return support::PerThread<ClientThread>::get(); }

  bool is_filling_pool = false;
  uint64_t shared = 0;
};

// Our own calls to the driver can bring a profiler's callbacks, whose calls are then made inside another.
class Excursion {
 public:
  Excursion() { ++ThreadState::get().depth; }
  Excursion(const Excursion&) = delete;
  ~Excursion() {
    --ThreadState::get().depth;
    errno = program_errno_;
  }

 private:
  int program_errno_ = errno;
  support::Uncancellable uncancellable_;
};

void report_damages(const fence::Damages& damages) {
  for (const tracker::Damage& damage : damages) report_earlier(rules::describe_damage(damage));
}

bool is_live_stream(const fence::Stream& stream) {
  ThreadState& thread = ThreadState::get();
  return recorder::is_default_stream(stream.id)
             ? thread.find_live(Kind::context, stream.context) != nullptr
             : thread.context_of(Kind::stream, stream.id) == stream.context;
}

void queue_in_turn(const fence::Stream& stream, const std::function<void()>& queue) {
  recorder::CallRecord call{.started = support::ticks(), .context = stream.context, .stream = stream.id};
  StreamOrder* order = ThreadState::get().orders.of(call);
  if (!order) return queue();
  const StreamOrder::Turn turn = order->begin(call, StreamOrder::Holder::other);
  queue();
  order->end(turn);
}

fence::Host fence_host(const tracker::Tracker& tracker) {
  const auto streams_of = [&tracker](uint64_t context) {
    std::vector streams{GuardedMemory::stream_of(context, recorder::kLegacyStream)};
    for (const tracker::Object& stream : tracker.objects.live(Kind::stream)) {
      if (stream.context == context) streams.push_back(GuardedMemory::stream_of(context, stream.handle));
    }
    return streams;
  };
  return {[&tracker] { return tracker.captures.any() || recorder::is_in_callback(); },
          [&tracker](const fence::Stream& stream) { return tracker.captures.holds(stream.id); },
          is_live_stream, streams_of, queue_in_turn};
}

tracker::Moment moment_of(const char* client, const void* frame) {
  return {client, recorder::Writer::of_this_thread().brief_site(frame), support::ticks()};
}

void say_share(const fence::Fence::Share& share) {
  constexpr const char* kReasons[] = {"memory was short", "they were for a graph or a pool of the program's",
                                      "their kind of memory or context cannot be guarded"};
  fence::Fence::Share::Count all = share.guarded;
  std::vector<std::string> reasons;
  for (size_t index = 0; index < share.unguarded.size(); ++index) {
    const auto [arrays, bytes] = share.unguarded[index];
    if (arrays != 0)
      reasons.push_back(fmt::format("{} because {}", support::with_commas(arrays), kReasons[index]));
    all = {all.arrays + arrays, all.bytes + bytes};
  }
  if (reasons.empty()) return;
  const auto percent = [](uint64_t part, uint64_t whole) {
    return std::min(99, static_cast<int>(100.0 * static_cast<double>(part) / static_cast<double>(whole)));
  };
  support::notice(
      fmt::format("--guard-memory guarded {} of {} arrays ({}%, and {}% of their bytes); it left {}",
                  support::with_commas(share.guarded.arrays), support::with_commas(all.arrays),
                  percent(share.guarded.arrays, all.arrays), percent(share.guarded.bytes, all.bytes),
                  support::join(reasons, ", ")));
}

}  // namespace

GuardedMemory::GuardedMemory(tracker::Tracker& tracker) : tracker_(tracker), fence_(fence_host(tracker)) {}

fence::Stream GuardedMemory::stream_of(uint64_t context, uint64_t id) {
  if (id == recorder::kLegacyStream || !recorder::is_default_stream(id)) return {context, id, id};
  return {context, id, word(CU_STREAM_PER_THREAD), recorder::Writer::of_this_thread().thread()};
}

fence::Stream GuardedMemory::stream_of(const Order& order) const {
  ThreadState& thread = ThreadState::get();
  if (order.stream > word(CU_STREAM_PER_THREAD))
    return stream_of(thread.context_of(Kind::stream, order.stream), order.stream);
  // The runtime makes the device's primary context current only when it has to.
  uint64_t context = Query::current_context();
  if (thread.device_of(Kind::context, context) != order.device)
    context = tracker_.primary_contexts.at(order.device);
  return stream_of(context, order.stream == word(CU_STREAM_PER_THREAD)
                                ? recorder::per_thread_stream(recorder::Writer::of_this_thread().thread())
                                : recorder::kLegacyStream);
}

bool GuardedMemory::is_filling_pool() {
  return ClientThread::get().is_filling_pool;
}

uint64_t GuardedMemory::shared_for(uint64_t address) {
  return ClientThread::get().shared ? std::exchange(ClientThread::get().shared, 0) : address;
}

// It then runs before the exit handlers of the driver and the runtime, which have started by now.
void GuardedMemory::arrange_finish() {
  if (!will_finish_ && !will_finish_.exchange(true))
    std::atexit([] { ProcessState::get().guarded->finish(); });
}

void GuardedMemory::leave(fence::Unguarded reason, uint64_t size) {
  arrange_finish();
  fence_.count_unguarded(reason, size);
}

uint64_t GuardedMemory::allocate(const fence::Request& request) {
  if (has_finished_ || request.size == 0) return 0;
  arrange_finish();
  const auto* context = ThreadState::get().find_live(Kind::context, request.stream.context);
  if (!context || context->kind != Kind::context || request.device == tracker::kNoDevice) {
    leave(fence::Unguarded::unsupported, request.size);
    return 0;
  }
  fence::Damages damages;
  const uint64_t address = fence_.allocate(request, damages);
  report_damages(damages);
  return address;
}

CUresult GuardedMemory::free(uint64_t address, const fence::Stream& stream, const tracker::Moment& moment) {
  fence::Slot* slot = ledger().end(address, moment);
  if (!slot) return CUDA_ERROR_INVALID_VALUE;
  if (has_finished_) return CUDA_SUCCESS;
  fence::Damages damages;
  CUresult result = CUDA_SUCCESS;
  if (stream.id != 0 || slot->array->kind != fence::Kind::plain) {
    slot->heap->free_in(stream, *slot, damages);
  } else {
    result = slot->heap->free_now(*slot, damages);
  }
  report_damages(damages);
  return result;
}

void GuardedMemory::after_wait(const recorder::CallRecord& call) {
  fence::Heap* heap = has_finished_ ? nullptr : fence_.heap_of(call.context);
  if (!heap) return;
  fence::Damages damages;
  if (call.event != 0) {
    heap->collect(damages);
  } else {
    heap->after_wait(stream_of(call.context, call.stream), call.started, damages);
  }
  report_damages(damages);
}

bool GuardedMemory::check_all(uint64_t context) {
  bool is_done = true;
  if (has_finished_ || tracker_.forked_after_use) return is_done;
  for (fence::Heap* heap : fence_.heaps()) {
    if (context != 0 && heap->context() != context) continue;
    fence::Damages damages;
    const CUresult state = [&] {
      const Excursion excursion;
      return heap->check_all(damages);
    }();
    report_damages(damages);
    is_done &= state != CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    // No call of the program's may ever meet this fault.
    if (cuda::is_sticky(state) && ThreadState::get().depth == 0) {
      const cuda::InContext lost(heap->context());
      reinterpret_cast<decltype(real.cuCtxSynchronize)>(hook_of("cuCtxSynchronize"))();
    }
  }
  return is_done;
}

void GuardedMemory::finish() noexcept try {
  if (tracker_.forked_after_use) return;
  if (!check_all())
    support::notice("--guard-memory could not check the arrays at the end, since a capture was still open");
  has_finished_ = true;
  say_share(fence_.share());
} catch (const std::exception& error) {
  note_own_failure(error);
}

bool GuardedMemory::reclaim(bool waits) noexcept try {
  if (has_finished_ || tracker_.forked_after_use) return false;
  const Excursion excursion;
  fence::Damages damages;
  bool any = false;
  for (fence::Heap* heap : fence_.heaps()) any |= heap->reclaim(waits, damages);
  report_damages(damages);
  return any;
} catch (const std::exception& error) {
  note_own_failure(error);
  return false;
}

uint64_t GuardedMemory::allocate(const Order& order, uint64_t size) noexcept try {
  if (tracker_.forked_after_use) return 0;
  const Excursion excursion;
  const tracker::Moment moment = moment_of(order.client, __builtin_dwarf_cfa());
  const uint64_t address =
      allocate({fence::Kind::client, size, order.device, stream_of(order), word(order.client), moment});
  if (address == 0) return 0;
  tracker_.device.add_pooled(tracker_.next_serial(), moment, address, size, order.device,
                             ThreadState::get().known_block(address));
  failures::note_allocation(tracker_, moment, size);
  return address;
} catch (const std::exception& error) {
  note_own_failure(error);
  return 0;
}

void GuardedMemory::free(const char* client, uint64_t address) noexcept try {
  if (tracker_.forked_after_use) return;
  const Excursion excursion;
  const tracker::Moment moment = moment_of(client, __builtin_dwarf_cfa());
  if (const auto block = ThreadState::get().find_live(address)) tracker_.device.end(block, moment);
  free(address, {}, moment);
} catch (const std::exception& error) {
  note_own_failure(error);
}

void GuardedMemory::count_in_pool(uint64_t size) noexcept {
  if (!tracker_.forked_after_use) leave(fence::Unguarded::for_graph_or_pool, size);
}

void GuardedMemory::fill_pool(bool on) noexcept {
  ClientThread::get().is_filling_pool = on;
}

void GuardedMemory::share_instead(uint64_t address) noexcept {
  ClientThread::get().shared = address;
}

void GuardedMemory::use_in(const Order& order, uint64_t address) noexcept try {
  if (!tracker_.forked_after_use) ledger().note_use(address, stream_of(order));
} catch (const std::exception& error) {
  note_own_failure(error);
}

std::pair<uint64_t, uint64_t> GuardedMemory::extent_of(uint64_t address) noexcept {
  const auto array = tracker_.forked_after_use ? std::nullopt : ledger().find(address);
  return array ? std::pair(array->base, array->size) : std::pair<uint64_t, uint64_t>();
}

tracker::Usage GuardedMemory::usage(const char* client, int device,
                                    void (*change)(tracker::Usage&)) noexcept {
  return tracker_.forked_after_use ? tracker::Usage() : ledger().usage(word(client), device, change);
}

}  // namespace rollcage::intercept::driver
