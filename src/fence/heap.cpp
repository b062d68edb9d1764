#include "fence/heap.hpp"

#include <unistd.h>

#include "cuda/queries.hpp"

namespace rollcage::fence {
namespace {

using Task = Sweeper::Task;

// The slack of a larger array is at most a 32nd of it, so it is guarded for as long as it fits.
constexpr uint64_t kLargeArray = 32 * kPage;
// Smaller ones may take this part of the device for their slack, and leave as much of it free.
constexpr uint64_t kSlackPart = 24;
// Our kernel may find no room on a busy GPU, and then its answer is read later.
constexpr double kBriefSeconds = 0.01;
constexpr double kPatientSeconds = 5;

}  // namespace

class Heap::Entered {
 public:
  explicit Entered(Heap& heap) : gate_(heap.gate_), lock_(heap.mutex_) {
    if (!heap.has_ended_ && cuda::Query::current_context() != heap.context_) context_.emplace(heap.context_);
  }

 private:
  std::shared_lock<std::shared_mutex> gate_;
  std::lock_guard<std::mutex> lock_;
  std::optional<cuda::InContext> context_;
};

Heap::Heap(Ledger& ledger, const Host& host, std::shared_mutex& gate, uint64_t context,
           const CUmemAllocationProp& properties)
    : ledger_(ledger),
      host_(host),
      gate_(gate),
      context_(context),
      device_(properties.location.id),
      stock_(ledger, *this, properties) {}

bool Heap::start() {
  size_t free = 0;
  if (!has_started_)
    has_started_ = cuda::real.cuMemGetInfo_v2(&free, &capacity_) == CUDA_SUCCESS && sweeper_.load(context_);
  return *has_started_;
}

bool Heap::can_spare_a_page() {
  constexpr double kSecondsBetweenLooks = 0.05;
  if (short_at_ != 0 && support::seconds_between(short_at_, support::ticks()) < kSecondsBetweenLooks)
    return false;
  short_at_ = cuda::Query::free_memory() < capacity_ / kSlackPart ? support::ticks() : 0;
  return short_at_ == 0;
}

Slot* Heap::make_slot(uint64_t size) {
  const uint64_t bytes = formats::align_up(size, kPage);
  // Sizes that keep changing leave spare slots that fit nothing.
  const uint64_t most = 2 * std::max(peak_bytes_, live_bytes_ + bytes) + 2 * Quarantine::kBudget;
  if (stock_.bytes() + bytes > most) stock_.release(stock_.bytes() + bytes - most);
  if (size < kLargeArray && !can_spare_a_page() && stock_.release(bytes) < bytes) return nullptr;
  Slot* slot = stock_.make(bytes);
  return slot || stock_.release(bytes) == 0 ? slot : stock_.make(bytes);
}

std::variant<uint64_t, Unguarded> Heap::try_to_allocate(const Request& request, Damages& damages) {
  // Spare pages of many sizes save a launch for each small array.
  constexpr size_t kSmallSlotsKept = 48;
  const Entered entered(*this);
  if (host_.is_barred()) return Unguarded::for_graph_or_pool;
  if (!can_work() || !start()) return Unguarded::unsupported;
  if (request.size > capacity_) return Unguarded::short_of_memory;
  const uint64_t slack = formats::align_up(request.size, kPage) - request.size;
  if (request.size < kLargeArray && slack_bytes_ + slack > capacity_ / kSlackPart)
    return Unguarded::short_of_memory;

  const bool is_plain = request.kind == Kind::plain;
  const Stream& own = sweeper_.own_stream();
  Slot* slot = is_plain ? nullptr : stock_.take_same(request.stream, request.size);
  bool is_prepared = slot != nullptr;
  if (!slot) {
    sweeper_.collect(damages);
    slot = stock_.take_similar(own, request.size, 0);
  }
  if (!slot && !is_plain)
    slot = stock_.take_similar(request.stream, request.size, request.size <= kPage ? kSmallSlotsKept : 0);
  // The driver's pool needs no more for what is freed behind a busy stream.
  if (!slot && quarantine_.waiting_bytes() > capacity_ / 8) advance();
  if (!slot && quarantine_.waiting_bytes() <= capacity_ / 8) slot = make_slot(request.size);
  if (!slot) return Unguarded::short_of_memory;

  // It covers its forerunner, and leaves no slack behind it.
  is_prepared |= slot->has_pattern && request.size % kAlignment == 0 && slot->array->size <= request.size;
  const uint64_t base = ledger_.begin(*slot, request);
  live_bytes_ += slot->bytes;
  peak_bytes_ = std::max(peak_bytes_, live_bytes_);
  slack_bytes_ += slack;
  if (is_prepared) return base;
  slot->has_pattern = false;
  const Task task(Task::Kind::prepare, *slot);
  sweeper_.queue(is_plain ? own : request.stream, {&task, 1});
  if (is_plain) sweeper_.await(kBriefSeconds, damages);
  if (sweeper_.failure() == CUDA_SUCCESS) return base;
  // The context is lost, which the driver will say.
  quarantine_.add(*ledger_.end(base, request.moment));
  return Unguarded::unsupported;
}

std::variant<uint64_t, Unguarded> Heap::allocate(const Request& request, Damages& damages) {
  const auto outcome = try_to_allocate(request, damages);
  const Unguarded* reason = std::get_if<Unguarded>(&outcome);
  const bool may_fit = reason && *reason == Unguarded::short_of_memory && request.size >= kLargeArray &&
                       ledger_.totals(device_).idle > 0;
  return may_fit && reclaim(true, damages) ? try_to_allocate(request, damages) : outcome;
}

void Heap::free_in(const Stream& stream, Slot& slot, Damages& damages) {
  // An array that has outlived its context has no sweeps, and is unmapped once the stream is done with it.
  if (has_ended_ && stream.id != 0) cuda::real.cuStreamSynchronize(reinterpret_cast<CUstream>(stream.handle));
  const Entered entered(*this);
  if (has_ended_) return stock_.destroy(slot);
  live_bytes_ -= slot.bytes;
  slack_bytes_ -= slot.bytes - slot.array->size;
  // With no stream, a framework means the array's own, and a program that has no more use for it.
  slot.stream = stream.id != 0                     ? stream
                : slot.array->kind == Kind::client ? slot.array->stream
                                                   : sweeper_.own_stream();
  quarantine_.add(slot);
  if (can_work() && advance()) sweeper_.collect(damages);
}

std::optional<CUresult> Heap::wait_for_context() const {
  const std::shared_lock no_capture_begins(gate_);
  if (has_ended_ || host_.is_barred()) return std::nullopt;
  const cuda::InContext own(context_);
  return cuda::real.cuCtxSynchronize();
}

CUresult Heap::free_now(Slot& slot, Damages& damages) {
  const std::optional<CUresult> waited = wait_for_context();
  const CUresult result = waited.value_or(CUDA_SUCCESS);
  const Entered entered(*this);
  if (has_ended_) {
    stock_.destroy(slot);
    return result;
  }
  live_bytes_ -= slot.bytes;
  slack_bytes_ -= slot.bytes - slot.array->size;
  if (waited != CUDA_SUCCESS || !can_work()) {
    slot.stream = {};
    quarantine_.add(slot);
    return result;
  }
  slot.stream = sweeper_.own_stream();
  const Task task(Task::Kind::check, slot);
  sweeper_.queue(slot.stream, {&task, 1});
  sweeper_.await(kPatientSeconds, damages);
  slot.unfinished == 0 ? stock_.destroy(slot) : stock_.add_spare(slot);
  return result;
}

void Heap::after_wait(const Stream& stream, uint64_t tick, Damages& damages) {
  constexpr double kSecondsOfSweep = 20e-6;
  constexpr double kSecondsOfArray = 1.5e-6;
  const Entered entered(*this);
  if (!can_work() || has_started_ != true) return;
  advance();
  sweeper_.collect(damages);
  const size_t count = ledger_.touched_count();
  if (count == 0 || !allowance_.spend(kSecondsOfSweep + kSecondsOfArray * static_cast<double>(count))) return;
  std::vector<Task> tasks;
  for (Slot* slot : ledger_.take_touched(*this, stream)) {
    if (slot->has_pattern)
      tasks.emplace_back(Task::Kind::check, *slot, ledger_.is_only_in(*slot, stream) ? tick : 0);
  }
  sweeper_.queue(sweeper_.own_stream(), tasks);
  sweeper_.await(kBriefSeconds, damages);
}

void Heap::collect(Damages& damages) {
  const Entered entered(*this);
  if (can_work()) sweeper_.collect(damages);
}

void Heap::mark_foreign_streams() {
  std::vector<Stream> marked;
  for (const auto& [physical, slot] : stock_.slots()) {
    for (const Stream& stream : ledger_.copy_of(*slot.array).other_streams) {
      if (stream.context == context_ || std::ranges::count(marked, stream) > 0 || !host_.is_live(stream))
        continue;
      marked.push_back(stream);
      foreign_.add(stream, host_);
    }
  }
}

CUresult Heap::check_all(Damages& damages) {
  const uint64_t start = support::ticks();
  Marks marks;
  if (const Entered entered(*this); can_work() && has_started_ == true) {
    quarantine_.hurry(Quarantine::kBudget);
    for (const Stream& stream : host_.streams_of(context_)) marks.add(stream, host_);
    mark_foreign_streams();
  } else {
    return has_ended_ || has_started_ != true ? CUDA_SUCCESS
           : host_.is_barred()                ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
                                              : sweeper_.failure();
  }
  for (;; usleep(50)) {
    const Entered entered(*this);
    if (!can_work()) return CUDA_SUCCESS;
    // Our own come last, so that they show a fault of the others' kernels.
    const bool is_idle = quarantine_.ended_streams_are_idle() && foreign_.are_passed() && marks.are_passed();
    if (!is_idle && support::seconds_between(start, support::ticks()) < kPatientSeconds) continue;
    if (!is_idle) marks.are_passed();  // for their failure
    marks.drop();
    if (marks.failure() != CUDA_SUCCESS) return marks.failure();
    sweeper_.collect(damages);
    std::vector<Task> tasks;
    for (auto& [physical, slot] : stock_.slots()) {
      if (slot.has_pattern) tasks.emplace_back(Task::Kind::check, slot, is_idle ? start : 0);
    }
    for (Slot* slot : quarantine_.held()) {
      if (slot->unfinished == 0) tasks.emplace_back(Task::Kind::release, *slot);
    }
    sweeper_.queue(sweeper_.own_stream(), tasks);
    sweeper_.await(kPatientSeconds, damages);
    return CUDA_SUCCESS;
  }
}

bool Heap::reclaim(bool waits, Damages& damages) {
  const auto sweep_all = [&] {
    const Entered entered(*this);
    if (!can_work() || stock_.bytes() == live_bytes_) return false;
    quarantine_.hurry(0);
    sweeper_.await(waits ? kPatientSeconds : kBriefSeconds, damages);
    return true;
  };
  if (sweep_all() && waits && wait_for_context() == CUDA_SUCCESS) sweep_all();
  const Entered entered(*this);
  quarantine_.give_up_held();
  return stock_.release(UINT64_MAX) > 0;
}

void Heap::grant(int device) {
  const Entered entered(*this);
  stock_.grant(device);
}

void Heap::end_stream(const Stream& stream) {
  const std::lock_guard lock(mutex_);
  if (!has_ended_ && has_started_ == true) quarantine_.end_stream(stream);
}

void Heap::note_ended(uint64_t context) {
  const std::lock_guard lock(mutex_);
  quarantine_.forget_marks(context);
  foreign_.forget(context);
  if (context != context_ || has_ended_.exchange(true)) return;
  foreign_.drop();
  std::vector<Slot*> ending = quarantine_.take_all();
  for (auto& [physical, slot] : stock_.slots()) {
    slot.unfinished = 0;
    if (slot.array->kind != Kind::ordered && ledger_.end(slot.array->base, {})) ending.push_back(&slot);
  }
  for (Slot* slot : ending) stock_.destroy(*slot);
  stock_.release(UINT64_MAX);
}

}  // namespace rollcage::fence
