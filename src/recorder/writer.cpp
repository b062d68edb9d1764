#include "recorder/writer.hpp"

#include <unistd.h>

#include <algorithm>

#include "recorder/store.hpp"
#include "support/ticks.hpp"

namespace rollcage::recorder {
namespace {

// How many different things a polling loop may ask about and still be folded.
constexpr uint64_t kLoopLength = 16;
constexpr uint32_t kMostRepeats = (1U << 29) - 1;

// Counts the newest call of the ring on an earlier one if, since that one, the thread has only asked
// questions.
void fold_repeat(Ring& ring, const CallRecord& call, Role role) {
  const uint64_t newest = ring.count.load(std::memory_order_relaxed) - 1;
  if (&call != &ring.calls[newest % Ring::kSize]) return;  // it made calls of its own
  for (uint64_t back = 1; back <= std::min(newest, role == Role::poll ? kLoopLength : 1); ++back) {
    CallRecord& earlier = ring.calls[(newest - back) % Ring::kSize];
    if (role == Role::poll && !earlier.polls) return;
    if (earlier.entry != call.entry || !std::ranges::equal(earlier.arguments, call.arguments)) continue;
    if (earlier.failure != call.failure || earlier.context != call.context) return;
    earlier.ended = call.started;
    if (earlier.repeats < kMostRepeats) ++earlier.repeats;
    ring.count.store(newest, std::memory_order_release);
    return;
  }
}

}  // namespace

Ref intern_entry(std::string_view name, std::string_view parameters, Role role) {
  const EntryRecord record{intern(name), intern(parameters), static_cast<uint32_t>(role)};
  return intern_array<EntryRecord>({&record, 1});
}

Writer::Writer() : thread_(gettid()), record_(claim_thread_record()) {
  [[maybe_unused]] static const int kAbandonedAtFork =
      pthread_atfork(nullptr, nullptr, support::PerThread<Writer>::abandon);
  if (const CPython* python = CPython::find()) note_fact("python", python->version());
}

Writer::~Writer() {
  if (record_) record_->thread = -static_cast<int32_t>(thread_);
}

CallRecord& Writer::begin(Ref entry, Role role, uint64_t site, Arguments arguments) {
  Ring* into = record_ ? &ring(role) : nullptr;
  const uint64_t count = into ? into->count.load(std::memory_order_relaxed) : 0;
  CallRecord& call = into ? into->calls[count % Ring::kSize] : unrecorded_;
  call.started = support::ticks();
  call.ended = call.context = call.stream = call.event = 0;
  call.site = site;
  call.entry = entry;
  call.failure = call.kernel = call.repeats = 0;
  call.polls = role == Role::poll;
  call.captured = 0;
  call.in_flight = 1;
  std::ranges::copy(arguments, call.arguments);
  if (into) into->count.store(count + 1, std::memory_order_release);
  return call;
}

void Writer::end(CallRecord& call, Role role) {
  call.in_flight = 0;
  if (role == Role::wait) call.ended = support::ticks();
  if (record_ && (role == Role::query || role == Role::poll)) fold_repeat(ring(role), call, role);
}

}  // namespace rollcage::recorder
