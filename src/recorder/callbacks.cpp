#include "recorder/callbacks.hpp"

#include <link.h>

#include <array>
#include <map>
#include <utility>

#include "recorder/store.hpp"
#include "recorder/writer.hpp"
#include "support/symbol.hpp"

namespace rollcage::recorder {
namespace {

std::atomic<bool> any_callbacks;

// A thread that is blocked on a word of this structure is waiting for the GIL.
void note_python_runtime() {
  void* runtime = nullptr;
  Dl_info library{};
  void* symbol = nullptr;
  if (!support::find_symbol(runtime, "_PyRuntime") || !dladdr1(runtime, &library, &symbol, RTLD_DL_SYMENT) ||
      !symbol)
    return;
  own_recording().python_runtime = {reinterpret_cast<uint64_t>(runtime),
                                    static_cast<ElfW(Sym)*>(symbol)->st_size};
}

Ref callback_entry(std::string_view name, uint32_t traits = 0) {
  if (!any_callbacks.exchange(true)) note_python_runtime();
  return intern_entry(name, "*function,*userData", Role::plain, bits(Trait::callback) | traits);
}

struct LatestCallback {
  const CallRecord* record = nullptr;
  uint64_t started = 0;
};

// Null if it cannot be recorded.
CallRecord* begin_callback(Ref entry, uint64_t site, void* function, void* data) noexcept try {
  const support::Uncancellable uncancellable;
  CallRecord& record = Writer::of_this_thread().begin(entry, Role::plain, site);
  record.arguments[0] = reinterpret_cast<uint64_t>(function);
  record.arguments[1] = reinterpret_cast<uint64_t>(data);
  note_if_python_is_ending();
  support::PerThread<LatestCallback>::get() = {&record, record.started};
  return &record;
} catch (const std::exception&) {
  return nullptr;
}

constexpr size_t kStandIns = 1024;

struct StandIns {
  struct Taken {
    std::atomic<HostFunction> function;
    std::atomic<uint64_t> site;
  };

  const Ref entry = callback_entry("host function of a graph", bits(Trait::of_graph));
  std::array<Taken, kStandIns> taken{};
  support::ForkSafeMutex mutex;
  std::map<std::pair<HostFunction, uint64_t>, size_t> numbers;  // by function and line
  std::map<HostFunction, HostFunction> originals;
};

[[gnu::noinline]] void run_stand_in(void* data, size_t number) {
  const auto& all = support::forever<StandIns>();
  const HostFunction function = all.taken[number].function;
  CallRecord* record =
      begin_callback(all.entry, all.taken[number].site, reinterpret_cast<void*>(function), data);
  function(data);
  if (record) record->in_flight = 0;
}

template <size_t Number>
void stand_in(void* data) {
  run_stand_in(data, Number);
}

template <size_t... Numbers>
constexpr std::array<HostFunction, kStandIns> make_stand_ins(std::index_sequence<Numbers...> /*numbers*/) {
  return {stand_in<Numbers>...};
}

}  // namespace

Callback::Callback(Kind kind, void* function, void* data, const CallRecord& queued)
    : function_(function),
      data_(data),
      site_(queued.site),
      context_(queued.context),
      stream_(queued.stream),
      queued_(queued.started) {
  static const Ref kEntries[] = {callback_entry("host function"), callback_entry("stream callback"),
                                 callback_entry("destructor of a user object")};
  entry_ = kEntries[static_cast<size_t>(kind)];
}

Callback::Running::Running(Callback* owned)
    : callback(owned), record(begin_callback(owned->entry_, owned->site_, owned->function_, owned->data_)) {
  if (record) {
    record->context = callback->context_;
    record->stream = callback->stream_;
    record->arguments[kQueuedAt] = callback->queued_;
  }
  callback->begin();
}

Callback::Running::~Running() {
  if (record) record->in_flight = 0;
  delete callback;
}

void Callback::run(void* callback) {
  const Running running(static_cast<Callback*>(callback));
  reinterpret_cast<HostFunction>(running.callback->function_)(running.callback->data_);
}

HostFunction stand_in_for(HostFunction function, uint64_t site) {
  static constexpr auto kFunctions = make_stand_ins(std::make_index_sequence<kStandIns>());
  auto& all = support::forever<StandIns>();
  const std::lock_guard lock(all.mutex);
  if (const auto known = all.numbers.find({function, line_of(site)}); known != all.numbers.end())
    return kFunctions[known->second];
  const size_t number = all.numbers.size();
  if (!function || number == kStandIns) return function;
  all.numbers[{function, line_of(site)}] = number;
  all.taken[number].function = function;
  all.taken[number].site = site;
  all.originals[kFunctions[number]] = function;
  return kFunctions[number];
}

HostFunction behind_stand_in(HostFunction function) {
  auto& all = support::forever<StandIns>();
  const std::lock_guard lock(all.mutex);
  const auto known = all.originals.find(function);
  return known == all.originals.end() ? function : known->second;
}

bool is_in_callback() {
  if (!has_callbacks()) return false;
  const LatestCallback& latest = support::PerThread<LatestCallback>::get();
  return latest.record && latest.record->started == latest.started && latest.record->in_flight;
}

bool has_callbacks() {
  return any_callbacks.load(std::memory_order_relaxed);
}

}  // namespace rollcage::recorder
