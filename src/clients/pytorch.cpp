// PyTorch's own ways to send each tensor to the driver lose too much: with no cache it has no graphs or
// statistics, and with cudaMallocAsync no IPC, snapshots, MemPool or mode="reduce-overhead". So its usual
// allocator stays, with a few of its virtual functions replaced, and goes on serving graphs and private
// pools.
//
// PyTorch's exceptions pass through these functions, and its unwinder is not ours. So none may have a
// destructor to run while it calls PyTorch.

#include "clients/pytorch.hpp"

#include <fmt/core.h>
#include <link.h>

#include <cstdlib>
#include <map>
#include <set>

#include "support/file.hpp"
#include "support/symbol.hpp"

namespace rollcage::clients {
namespace {

constexpr char kPyTorch[] = "PyTorch";

// These are laid out, and passed, as PyTorch's types of the same names.
using Deleter = void (*)(void*);
struct Device {
  int8_t type = 1;  // CUDA
  int8_t index = 0;
};
struct DataPtr {
  void* data;
  Deleter deleter;
  void* context;
  Device device;
};
struct CUDAStream {
  Device device;
  int64_t id;
};
struct MempoolId {
  uint64_t first, second;
};
struct DeviceStats {
  using StatArray = tracker::Tally[3];  // in all, of small blocks, and of large ones
  StatArray allocation, segment, active, inactive_split;
  StatArray allocated_bytes, reserved_bytes, active_bytes, inactive_split_bytes, requested_bytes;
};
struct ShareableHandle {
  ptrdiff_t offset;  // its text follows
};

// PyTorch's own functions. A result that has a destructor is written to the first argument.
struct Torch {
  DataPtr* (*allocate)(DataPtr*, void* self, size_t);
  Deleter (*raw_deleter)(void* self);
  void (*raw_delete)(void* self, void*);
  void (*record_stream)(void* self, const DataPtr*, CUDAStream);
  void* (*base_allocation)(void* self, void*, size_t*);
  ShareableHandle* (*share)(ShareableHandle*, void* self, void*);
  void (*empty_cache)(void* self, MempoolId);
  DeviceStats* (*stats)(DeviceStats*, void* self, int8_t);
  void (*reset_peaks)(void* self, int8_t);
  void (*reset_sums)(void* self, int8_t);
  void (*begin_pool)(void* self, int8_t, MempoolId, void* filter);
  void (*end_pool)(void* self, int8_t, MempoolId);
  void (*set_fraction)(void* self, double, int8_t);

  CUDAStream (*current_stream)(int8_t);
  void* (*stream_handle)(const CUDAStream*);
  int (*cuda_free)(void*);
  void* allocator;
} torch;

Arrays* tensors;
std::array<std::atomic<bool>, 128> has_context;
std::atomic<bool> has_limit;

// Those that graphs and MemPool are allocating to.
struct OpenPools {
  void set(int8_t device, MempoolId id, bool is_open) {
    const std::lock_guard lock(mutex);
    is_open ? void(pools.emplace(device, id.first, id.second))
            : void(pools.erase({device, id.first, id.second}));
    any = !pools.empty();
  }

  support::ForkSafeMutex mutex;
  std::set<std::tuple<int8_t, uint64_t, uint64_t>> pools;
  std::atomic<bool> any = false;
};

uint64_t number(const void* pointer) {
  return reinterpret_cast<uint64_t>(pointer);
}

Arrays::Order order_of(const CUDAStream& stream) {
  return {kPyTorch, stream.device.index, number(torch.stream_handle(&stream))};
}

void delete_tensor(void* data) {
  tensors->fill_pool(false);  // an exception may have left it on
  tensors->covers(number(data)) ? tensors->free(kPyTorch, number(data))
                                : torch.raw_delete(torch.allocator, data);
}

DataPtr* allocate_tensor(DataPtr* result, void* self, size_t size) {
  tensors->fill_pool(false);
  if (size != 0 && (has_limit || support::forever<OpenPools>().any)) {
    tensors->count_in_pool(size);
  } else if (size != 0) {
    const CUDAStream stream = torch.current_stream(-1);
    if (!has_context[stream.device.index]) has_context[stream.device.index] = torch.cuda_free(nullptr) == 0;
    if (auto* data = reinterpret_cast<void*>(tensors->allocate(order_of(stream), size)))
      return new (result) DataPtr{data, delete_tensor, data, stream.device};
  }
  tensors->fill_pool(true);
  torch.allocate(result, self, size);
  tensors->fill_pool(false);
  return result;
}

// Remembered, since dladdr reads through all of a library's symbols.
bool is_in_python_bindings(void* code) {
  struct Answers : std::map<void*, bool> {
    support::ForkSafeMutex mutex;
  };
  auto& answers = support::forever<Answers>();
  if (const std::lock_guard lock(answers.mutex); answers.contains(code)) return answers[code];
  Dl_info place{};
  const bool is = dladdr(code, &place) != 0 &&
                  std::string_view(place.dli_fname).find("libtorch_python") != std::string_view::npos;
  const std::lock_guard lock(answers.mutex);
  return answers[code] = is;
}

// Callers free with this what allocate() gave them. But the Python bindings compare it with the deleters of a
// graph's tensors.
Deleter choose_deleter(void* self) {
  return is_in_python_bindings(__builtin_return_address(0)) ? torch.raw_deleter(self) : delete_tensor;
}

void record_stream(void* self, const DataPtr* tensor, CUDAStream stream) {
  if (!tensors->covers(number(tensor->data))) return torch.record_stream(self, tensor, stream);
  tensors->use_in(order_of(stream), number(tensor->data));
}

void* base_allocation(void* self, void* data, size_t* size) {
  const auto [base, bytes] = tensors->extent_of(number(data));
  if (base == 0) return torch.base_allocation(self, data, size);
  if (size) *size = bytes;
  return reinterpret_cast<void*>(base);
}

// The text around the driver's handle changes with the version, so PyTorch writes it, for a block of its own.
ShareableHandle* share_tensor(ShareableHandle* result, void* self, void* data) {
  const uint64_t base = tensors->extent_of(number(data)).first;
  if (base == 0) return torch.share(result, self, data);
  DataPtr stand_in{};
  tensors->fill_pool(true);
  torch.allocate(&stand_in, self, 1);
  tensors->fill_pool(false);
  tensors->share_instead(base);
  torch.share(result, self, stand_in.data);
  tensors->share_instead(0);
  stand_in.deleter(stand_in.context);
  result->offset = static_cast<ptrdiff_t>(number(data) - base);
  return result;
}

DeviceStats* device_stats(DeviceStats* result, void* self, int8_t device) {
  torch.stats(result, self, device);
  const tracker::Usage usage = tensors->usage(kPyTorch, device, nullptr);
  const auto add = [](DeviceStats::StatArray& to, const tracker::Tally& ours) {
    for (tracker::Tally* sum : {&to[0], &to[2]})
      *sum = {sum->current + ours.current, sum->peak + ours.peak, sum->added + ours.added,
              sum->removed + ours.removed};
  };
  add(result->allocation, usage.arrays);
  add(result->active, usage.arrays);
  add(result->segment, usage.slots);
  add(result->allocated_bytes, usage.aligned);
  add(result->active_bytes, usage.aligned);
  add(result->requested_bytes, usage.requested);
  add(result->reserved_bytes, usage.reserved);
  return result;
}

void reset_peaks(void* self, int8_t device) {
  torch.reset_peaks(self, device);
  tensors->usage(kPyTorch, device, [](tracker::Usage& usage) {
    for (tracker::Tally* tally : usage.tallies()) tally->peak = tally->current;
  });
}

void reset_sums(void* self, int8_t device) {
  torch.reset_sums(self, device);
  tensors->usage(kPyTorch, device, [](tracker::Usage& usage) {
    for (tracker::Tally* tally : usage.tallies()) tally->added = tally->removed = 0;
  });
}

void empty_cache(void* self, MempoolId pool) {
  if (pool.first == 0 && pool.second == 0) tensors->empty_cache();
  torch.empty_cache(self, pool);
}

// Before 2.8 it has no parameter.
void empty_whole_cache(void* self, MempoolId /*absent*/) {
  empty_cache(self, {});
}

void begin_pool(void* self, int8_t device, MempoolId pool, void* filter) {
  torch.begin_pool(self, device, pool, filter);
  support::forever<OpenPools>().set(device, pool, true);
}

void end_pool(void* self, int8_t device, MempoolId pool) {
  support::forever<OpenPools>().set(device, pool, false);
  torch.end_pool(self, device, pool);
}

void say_of_pool(std::string_view reason) {
  support::notice(fmt::format(
      "--guard-memory leaves PyTorch's pool alone and does not see each tensor, since {}", reason));
}

void set_fraction(void* self, double fraction, int8_t device) {
  torch.set_fraction(self, fraction, device);
  if (fraction < 1 && !has_limit.exchange(true)) say_of_pool("the program has set a limit on its memory");
}

// A copy of the allocator's table of virtual functions. Their places change with the version, and are learned
// from a sister class whose functions are exported by name.
class VirtualTable {
 public:
  VirtualTable(void* const* own, void* const* sister) {
    Dl_info table{};
    void* symbol = nullptr;
    if (!dladdr1(sister, &table, &symbol, RTLD_DL_SYMENT) || !symbol) return;
    const size_t length = static_cast<const ElfW(Sym)*>(symbol)->st_size / sizeof(void*);
    entries_.assign(own - kHeader, own - kHeader + length);
    for (size_t index = kHeader; index < length; ++index) {
      Dl_info function{};
      names_.emplace_back(dladdr(sister[index], &function) && function.dli_sname ? function.dli_sname : "");
    }
  }

  // `method` is a part of the mangled name.
  template <class Function>
  bool replace(std::string_view method, Function& original, std::type_identity_t<Function> ours) {
    const auto found = std::ranges::find_if(
        names_, [&](std::string_view name) { return name.find(method) != std::string_view::npos; });
    if (found == names_.end()) return false;
    void*& entry = entries_[kHeader + (found - names_.begin())];
    original = reinterpret_cast<Function>(std::exchange(entry, reinterpret_cast<void*>(ours)));
    return true;
  }

  void** start() { return &entries_[kHeader]; }

 private:
  static constexpr size_t kHeader = 2;  // an offset, and the type

  std::vector<void*> entries_;
  std::vector<std::string_view> names_;
};

bool replace_functions(VirtualTable& table) {
  return table.replace("8allocateEm", torch.allocate, allocate_tensor) &&
         table.replace("11raw_deleterEv", torch.raw_deleter, choose_deleter) &&
         table.replace("10raw_deleteEPv", torch.raw_delete,
                       [](void* /*self*/, void* data) { delete_tensor(data); }) &&
         table.replace("12recordStreamERKN3c107DataPtrENS3_4cuda10CUDAStreamE", torch.record_stream,
                       record_stream) &&
         table.replace("17getBaseAllocationEPvPm", torch.base_allocation, base_allocation) &&
         table.replace("14shareIpcHandleEPv", torch.share, share_tensor) &&
         (table.replace("10emptyCacheESt4pairIyyE", torch.empty_cache, empty_cache) ||
          table.replace("10emptyCacheEv", torch.empty_cache, empty_whole_cache)) &&
         table.replace("14getDeviceStatsEa", torch.stats, device_stats) &&
         table.replace("14resetPeakStatsEa", torch.reset_peaks, reset_peaks) &&
         table.replace("21resetAccumulatedStatsEa", torch.reset_sums, reset_sums) &&
         table.replace("19beginAllocateToPoolEaSt4pairIyyESt8function", torch.begin_pool, begin_pool) &&
         table.replace("17endAllocateToPoolEaSt4pairIyyE", torch.end_pool, end_pool) &&
         table.replace("17setMemoryFractionEda", torch.set_fraction, set_fraction);
}

void* find_loaded(const char* library) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (!handle) dlerror();
  return handle;
}

// "NAME=VALUE", or nothing.
std::string own_setting() {
  for (const char* name :
       {"PYTORCH_NO_CUDA_MEMORY_CACHING", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"}) {
    const char* value = std::getenv(name);
    if (value && *value && value != std::string_view("0")) return fmt::format("{}={}", name, value);
  }
  return {};
}

void take_over(void* allocator, void* c10, void* library) {
  void** const own = *static_cast<void***>(allocator);
  const std::string_view type = static_cast<const char* const*>(own[-1])[1];
  const auto is_in = [](std::string_view text, std::string_view part) {
    return text.find(part) != text.npos;
  };
  const std::string setting = own_setting();
  if (is_in(type, "CudaMallocAsync") || is_in(setting, "NO_CUDA_MEMORY_CACHING"))
    return support::notice(
        fmt::format("--guard-memory keeps {}, with which each tensor reaches the driver", setting));
  if (!is_in(type, "NativeCachingAllocator")) return say_of_pool("the program has its own allocator");
  if (is_in(setting, "True") && is_in(setting, "expandable_segments")) return say_of_pool(setting);
  if (is_in(setting, "per_process_memory_fraction")) return say_of_pool(setting);

  void* const* sister = nullptr;
  const bool is_known =
      support::find_symbol(sister, "_ZTVN5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocatorE",
                           library) &&
      support::find_symbol(torch.current_stream, "_ZN3c104cuda20getCurrentCUDAStreamEa", c10) &&
      support::find_symbol(torch.stream_handle, "_ZNK3c104cuda10CUDAStream6streamEv", c10) &&
      support::find_symbol(torch.cuda_free, "cudaFree", c10);
  static VirtualTable* table;
  if (is_known) table = new VirtualTable(own, sister);
  if (!table || !replace_functions(*table)) {
    return say_of_pool(
        "this version's allocator is not known; set PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync to have "
        "each seen");
  }
  torch.allocator = allocator;
  std::atomic_ref(*static_cast<void***>(allocator)).store(table->start());
  if (!setting.empty())
    support::notice(
        fmt::format("--guard-memory keeps {}, which applies to the tensors that it does not guard", setting));
}

}  // namespace

void guard_pytorch(Arrays& arrays) {
  static std::atomic<bool> is_decided;
  if (is_decided) return;
  void* const library = find_loaded("libtorch_cuda.so");
  void* const c10 = library ? find_loaded("libc10_cuda.so") : nullptr;
  void** allocator = nullptr;
  if (!c10 || !support::find_symbol(allocator, "_ZN3c104cuda20CUDACachingAllocator9allocatorE", c10) ||
      !*allocator || is_decided.exchange(true))
    return;
  tensors = &arrays;
  take_over(*allocator, c10, library);
}

}  // namespace rollcage::clients
