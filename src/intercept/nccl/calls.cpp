#include "intercept/nccl/calls.hpp"

#include <sys/random.h>

#include "intercept/driver/call.hpp"
#include "recorder/store.hpp"
#include "support/supervisor_link.hpp"

namespace rollcage::intercept::nccl {
namespace {

using recorder::next_digest;
using ChannelKind = recorder::ChannelRecord::Kind;

struct TypeName {
  ncclDataType_t type;
  std::string_view name;
  uint8_t bytes;
};
constexpr TypeName kTypes[] = {
    {ncclInt8, "int8", 1},         {ncclUint8, "uint8", 1},           {ncclInt32, "int32", 4},
    {ncclUint32, "uint32", 4},     {ncclInt64, "int64", 8},           {ncclUint64, "uint64", 8},
    {ncclFloat16, "float16", 2},   {ncclFloat32, "float32", 4},       {ncclFloat64, "float64", 8},
    {ncclBfloat16, "bfloat16", 2}, {ncclFloat8e4m3, "float8e4m3", 1}, {ncclFloat8e5m2, "float8e5m2", 1}};
static_assert(std::size(kTypes) == ncclNumTypes && ncclSum == 0 && ncclAvg == 4 && ncclNumOps == 5);
// The last is one that the program has made, whose number differs between ranks.
constexpr std::string_view kReductions[] = {"sum", "prod", "max", "min", "avg", "custom"};

struct Words {
  Words() {
    for (const TypeName& known : kTypes) types[known.type] = recorder::intern(known.name);
    std::ranges::transform(kReductions, reductions.begin(), [](auto name) { return recorder::intern(name); });
  }

  std::array<recorder::Ref, ncclNumTypes> types{};
  std::array<recorder::Ref, std::size(kReductions)> reductions{};
};

// NCCL rejects these, and goes on as if they had not been called. The numbers may be outside their enums.
bool is_invalid(const Request& request, const recorder::CommunicatorRecord& communicator) {
  const bool has_root = request.operation == Operation::reduce || request.operation == Operation::broadcast ||
                        request.operation >= Operation::gather;
  return std::bit_cast<unsigned>(request.type) >= ncclNumTypes ||
         (has_root && static_cast<unsigned>(request.root) >= static_cast<unsigned>(communicator.size));
}

uint64_t hash_of(const void* bytes, size_t size) {
  uint64_t hash = 0;
  for (const unsigned char byte : std::span(static_cast<const unsigned char*>(bytes), size))
    hash = next_digest(hash + 1, byte);
  return hash;
}

bool has_gone_well(ncclResult_t result) {
  return result == ncclSuccess || result == ncclInProgress;
}

}  // namespace

struct NcclCall::Thread {
  struct Pending {
    recorder::Collective collective;
    uint64_t stream;  // as the recorder names it
  };

  void commit(const Pending& pending) const {
    tracker::Tracker& tracker = driver.process.tracker;
    if (tracker::Graph* graph = tracker.captures.any() ? driver.capture_of(pending.stream) : nullptr) {
      tracker.graphs.add_collective(*graph, recorder::keep_collective(pending.collective));
    } else {
      recorder::record_collective(pending.collective);
    }
  }

  driver::ThreadState& driver = driver::ThreadState::get();
  bool is_inside = false;
  int groups = 0;
  std::vector<Pending> grouped;
  std::vector<ncclComm_t*> children;  // that the group makes
};

template <class Work>
void NcclCall::attempt(Work work) noexcept try {
  if (thread_) work();
} catch (const std::exception& error) {
  recorder::own_recording().lacks_collectives = 1;
  driver::note_own_failure(error);
}

NcclCall::NcclCall(recorder::Ref entry, const void* frame, const Questions& questions) noexcept
    : entry_(entry), questions_(questions) {
  Thread& thread = support::PerThread<Thread>::get();
  if (std::exchange(thread.is_inside, true)) return;
  thread_ = &thread;
  attempt([&] {
    recorder::Writer& writer = recorder::Writer::of_this_thread();
    site_ = writer.brief_site(frame);
    writer.begin_outer(entry, site_);
    writer_ = &writer;
  });
}

NcclCall::~NcclCall() {
  if (writer_) writer_->end_outer();
  if (thread_) thread_->is_inside = false;
}

void NcclCall::submit(uint32_t communicator, const Request& request) {
  const Words& words = support::forever<Words>();
  const bool has_data = request.operation > Operation::split;
  const bool is_transfer = request.operation >= Operation::send;
  const uint8_t bytes = has_data ? kTypes[request.type].bytes : 0;
  recorder::CollectiveCall call{.count = request.count,
                                .site = site_,
                                .entry = entry_,
                                .type = has_data ? words.types[request.type] : 0,
                                .root = is_transfer ? -1 : request.root,
                                .element_bytes = bytes};
  call.signature = next_digest(is_transfer ? 0 : static_cast<uint64_t>(request.operation) + 1, call.root);
  call.signature = next_digest(call.signature, request.count * std::max<uint64_t>(bytes, 1));
  if (request.reduction) {
    const auto reduction = std::min<unsigned>(std::bit_cast<unsigned>(*request.reduction), ncclNumOps);
    call.reduction = words.reductions[reduction];
    call.signature = next_digest(call.signature, reduction << 8 | request.type);
  }
  const ChannelKind kind = !is_transfer                           ? ChannelKind::collectives
                           : request.operation == Operation::send ? ChannelKind::sends
                                                                  : ChannelKind::receives;
  const uint64_t stream = reinterpret_cast<uint64_t>(request.stream);
  const Thread::Pending pending{{communicator, kind, is_transfer ? request.root : -1, call},
                                stream == driver::word(CU_STREAM_PER_THREAD)
                                    ? recorder::per_thread_stream(recorder::Writer::of_this_thread().thread())
                                    : stream};
  if (thread_->groups > 0) return thread_->grouped.push_back(pending);
  thread_->commit(pending);
}

void NcclCall::communicate(const Request& request) noexcept {
  attempt([&] {
    const auto index = Communicators::get().find(request.communicator, questions_);
    // NCCL drops a collective of nothing, so the other ranks need not make it.
    const bool is_dropped = request.count == 0 && request.operation < Operation::send;
    if (index && !is_dropped && !is_invalid(request, recorder::communicator_at(*index)))
      submit(*index, request);
  });
}

// Its making is its first collective, so that a rank that never gets that far is missed too.
void NcclCall::begin_communicator(uint64_t seed, int rank, int size) {
  begun_ = Communicators::get().begin(seed, rank, size);
  if (begun_) submit(*begun_, {.operation = Operation::init, .count = static_cast<size_t>(size)});
}

void NcclCall::begin_init(const ncclUniqueId& id, int size, int rank) noexcept {
  attempt([&] {
    if (rank < 0 || rank >= size) return;
    begin_communicator(hash_of(&id, sizeof id), rank, size);
    if (begun_ && size > 1)
      support::send_request(support::Request::communicator,
                            std::to_string(recorder::communicator_at(*begun_).id));
  });
}

void NcclCall::begin_split(ncclComm_t parent, int colour) noexcept {
  attempt([&] {
    const auto index = Communicators::get().find(parent, questions_);
    if (!index) return;
    submit(*index, {.operation = Operation::split});
    const uint64_t seed = Communicators::get().next_child(*index, 0);
    if (colour != NCCL_SPLIT_NOCOLOR) begin_communicator(next_digest(seed, colour), -1, 0);
  });
}

// Those that it leaves out do not call it.
void NcclCall::begin_shrink(ncclComm_t parent, std::span<const int> excluded) noexcept {
  attempt([&] {
    const auto index = Communicators::get().find(parent, questions_);
    if (!index) return;
    uint64_t way = 1;
    for (const int rank : excluded) way += next_digest(~uint64_t{0}, rank);
    begin_communicator(Communicators::get().next_child(*index, way), -1, 0);
  });
}

ncclResult_t NcclCall::finish_init(ncclResult_t result, ncclComm_t* made) noexcept {
  attempt([&] {
    if (!begun_) return;
    if (has_gone_well(result)) return Communicators::get().name(*begun_, *made);
    recorder::communicator_at(*begun_).ended = 1;
  });
  return result;
}

ncclResult_t NcclCall::finish_init_all(ncclResult_t result, std::span<const ncclComm_t> made) noexcept {
  attempt([&] {
    uint64_t seed = support::ticks();
    if (!has_gone_well(result) || getrandom(&seed, sizeof seed, GRND_NONBLOCK) == 0) return;
    for (const ncclComm_t& handle : made) {
      begin_communicator(seed, static_cast<int>(&handle - made.data()), static_cast<int>(made.size()));
      if (begun_) Communicators::get().name(*begun_, handle);
    }
  });
  return result;
}

ncclResult_t NcclCall::finish_child(ncclResult_t result, ncclComm_t* place) noexcept {
  attempt([&] {
    if (!begun_) return;
    if (!has_gone_well(result)) {
      recorder::communicator_at(*begun_).ended = 1;
      return;
    }
    Communicators::get().expect(*begun_, place);
    if (thread_->groups > 0) {
      thread_->children.push_back(place);
    } else if (result == ncclSuccess) {
      Communicators::get().arrive(place, questions_);
    }
  });
  return result;
}

void NcclCall::begin_group() noexcept {
  if (thread_) ++thread_->groups;
}

void NcclCall::end_group(bool launches) noexcept {
  attempt([&] {
    if (thread_->groups == 0 || --thread_->groups > 0) return;
    for (size_t index = 0; launches && index < thread_->grouped.size(); ++index)
      thread_->commit(thread_->grouped[index]);
    thread_->grouped.clear();
  });
}

ncclResult_t NcclCall::finish_group(ncclResult_t result) noexcept {
  attempt([&] {
    if (thread_->groups > 0) return;
    for (ncclComm_t* place : std::exchange(thread_->children, {})) {
      if (result == ncclSuccess) Communicators::get().arrive(place, questions_);
    }
  });
  return result;
}

void NcclCall::end_communicator(ncclComm_t handle) noexcept {
  attempt([&] { Communicators::get().end(handle); });
}

}  // namespace rollcage::intercept::nccl
