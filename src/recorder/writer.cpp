#include "recorder/writer.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>

#include "recorder/callbacks.hpp"
#include "recorder/store.hpp"
#include "recorder/xla.hpp"
#include "support/kernel.hpp"

namespace rollcage::recorder {
namespace {

// How many different things a polling loop may ask about and still be folded.
constexpr uint64_t kLoopLength = 16;
constexpr uint32_t kMostRepeats = (1U << 26) - 1;

bool same_arguments(const CallRecord& one, const CallRecord& other) {
  uint64_t difference = 0;
#pragma GCC unroll 8
  for (int index = 0; index < kArgumentWords; ++index)
    difference |= one.arguments[index] ^ other.arguments[index];
  return difference == 0;
}

}  // namespace

Ref intern_entry(std::string_view name, std::string_view parameters, Role role, uint32_t traits) {
  const EntryRecord record{intern(name, Need::call_or_error), intern(parameters, Need::call_or_error),
                           static_cast<uint32_t>(role), traits};
  return intern_array<EntryRecord>({&record, 1}, Need::call_or_error);
}

void note_if_python_is_ending() {
  if (const CPython* python = CPython::find(); python && python->is_finalizing()) note_exiting();
}

void note_gil(CallRecord& call) {
  const CPython* python = has_callbacks() ? CPython::find() : nullptr;
  if (python) call.holds_gil = python->holds_gil();
}

Writer::Writer() : thread_(support::thread_id()), record_(claim_thread_record()) {
  [[maybe_unused]] static const int kAbandonedAtFork =
      pthread_atfork(nullptr, nullptr, support::PerThread<Writer>::abandon);
  if (static_cast<pid_t>(thread_) == getpid()) {
    // exit() destroys its thread's objects before it runs any handler.
    struct Sentinel {
      ~Sentinel() { note_exiting(); }
    };
    static thread_local const Sentinel kSentinel;
  }
  if (const Julia* julia = Julia::find()) {
    note_fact("julia", julia->version());
    julia_ = std::make_unique<JuliaStacks>(*julia);
  }
  const CPython* python = CPython::find();
  if (!python) return;
  note_fact("python", python->version());
  char name[16] = {};
  prctl(PR_GET_NAME, name);
  autograd_ = AutogradThread::of_this_thread(name, *python);
  executes_for_xla_ = is_xla_execute_thread(name);
}

Writer::~Writer() {
  if (record_) record_->thread = -static_cast<int32_t>(thread_);
}

uint64_t Writer::with_julia_stack(Ref python, const void* frame) {
  const uint64_t site = julia_->capture(frame);
  if (!site) return site_id(python, native_.capture(frame));
  return python ? site_id(python, native_stack(site)) : site;
}

[[gnu::hot]] Requester Writer::requester() {
  if (autograd_) return autograd_->requester(python_);
  return executes_for_xla_ ? xla_requester() : Requester{};
}

// Counts the newest call of the ring on an earlier one if, since that one, the thread has only asked
// questions.
void Writer::fold_repeat(const CallRecord& call, Role role) {
  Ring& calls = ring(role);
  const uint64_t newest = calls.count.load(std::memory_order_relaxed) - 1;
  if (&call != &calls.calls[newest % Ring::kSize]) return;  // it made calls of its own
  for (uint64_t back = 1; back <= std::min(newest, role == Role::poll ? kLoopLength : 1); ++back) {
    CallRecord& earlier = calls.calls[(newest - back) % Ring::kSize];
    if (role == Role::poll && !earlier.polls) return;
    if (earlier.entry != call.entry || !same_arguments(earlier, call)) continue;
    if (earlier.failure != call.failure || earlier.context != call.context) return;
    earlier.ended = call.started;
    if (earlier.repeats < kMostRepeats) ++earlier.repeats;
    calls.count.store(newest, std::memory_order_release);
    return;
  }
}

}  // namespace rollcage::recorder
