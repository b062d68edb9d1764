#include "runtime/witness.hpp"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "runtime/driver.hpp"

#ifdef __SANITIZE_THREAD__
extern "C" {
void AnnotateIgnoreSyncBegin(const char*, int), AnnotateIgnoreSyncEnd(const char*, int);
void AnnotateIgnoreWritesBegin(const char*, int), AnnotateIgnoreWritesEnd(const char*, int);
}
#endif

namespace witness {
namespace {

using rollcage::cuda::Functions;

// Our lock and the double's would otherwise order all threads, and hide the library's races.
struct HiddenFromThreadSanitizer {
#ifdef __SANITIZE_THREAD__
  HiddenFromThreadSanitizer() {
    AnnotateIgnoreSyncBegin("", 0), AnnotateIgnoreWritesBegin("", 0);
  }
  ~HiddenFromThreadSanitizer() {
    AnnotateIgnoreWritesEnd("", 0), AnnotateIgnoreSyncEnd("", 0);
  }
#endif
};

// For each stream that there has ever been, how much of its work comes before.
using Clock = std::map<int, uint64_t>;

struct Queue {
  int id;
  Clock clock;
};
struct Resource {
  size_t size = 0;
  Clock made;
  Clock used;
};

std::mutex mutex;
Functions real;
int streams_made = 0;
int references = 0;
uint64_t ordered = 0;
Clock seen_finished;
std::map<CUstream, Queue> streams;
std::map<CUevent, Clock> events;
std::map<CUmemoryPool, bool> pools;
std::map<CUmodule, Resource> modules;
std::map<CUfunction, std::pair<CUmodule, std::string>> functions;
std::map<uint64_t, Resource> blocks;

void require(bool holds, const char* complaint) {
  if (holds) return;
  std::fprintf(stderr, "witness: %s\n", complaint);
  std::_Exit(3);
}

template <class Map>
auto& live(Map& map, typename Map::key_type key) {
  require(references > 0, "a handle was used after its context was released");
  require(map.contains(key), "a handle or block was used after its end");
  return map.at(key);
}

void merge(Clock& into, const Clock& from) {
  for (const auto& [id, count] : from) into[id] = std::max(into[id], count);
}

bool precedes(const Clock& earlier, Clock later) {
  for (const auto& [id, count] : earlier) {
    if (later[id] < count && seen_finished[id] < count) return false;
  }
  return true;
}

void touch(Resource& resource, CUstream stream) {
  Queue& queue = live(streams, stream);
  require(precedes(resource.made, queue.clock), "a use is not ordered after its allocation");
  resource.used[queue.id] = ++queue.clock[queue.id];
}

void touch(uint64_t address, CUstream stream) {
  auto found = blocks.upper_bound(address);
  require(found != blocks.begin(), "memory was used after its release");
  --found;
  require(address - found->first < found->second.size, "memory was used after its release");
  touch(found->second, stream);
}

template <class Map>
void end(Map& map, typename Map::key_type key, const Clock& at = {}) {
  if constexpr (std::is_same_v<typename Map::mapped_type, Resource>) {
    const Resource& resource = live(map, key);
    require(precedes(resource.used, at), "a release is not ordered after a use");
    ordered += resource.used.size() > 1 && !precedes(resource.used, {});
  }
  live(map, key);
  map.erase(key);
}

template <auto Member>
struct Tag {};
#define AFTER(name, ...) void after(Tag<&Functions::name>, __VA_ARGS__)

template <auto Member, class... Unused>
void after(Tag<Member>, Unused...) {}

// clang-format off
AFTER(cuDevicePrimaryCtxRetain, CUcontext*, CUdevice) { ++references; }
AFTER(cuDevicePrimaryCtxRelease_v2, CUdevice) { --references; }
AFTER(cuStreamCreate, CUstream* stream, unsigned) { streams[*stream] = {++streams_made}; }
AFTER(cuStreamDestroy_v2, CUstream stream) { end(streams, stream); }
AFTER(cuStreamQuery, CUstream stream) { merge(seen_finished, live(streams, stream).clock); }
AFTER(cuStreamSynchronize, CUstream stream) { merge(seen_finished, live(streams, stream).clock); }
AFTER(cuStreamWaitEvent, CUstream stream, CUevent event, unsigned) { merge(live(streams, stream).clock, live(events, event)); }
AFTER(cuEventCreate, CUevent* event, unsigned) { events[*event] = {}; }
AFTER(cuEventDestroy_v2, CUevent event) { end(events, event); }
AFTER(cuEventRecord, CUevent event, CUstream stream) { live(events, event) = live(streams, stream).clock; }
AFTER(cuEventQuery, CUevent event) { merge(seen_finished, live(events, event)); }
AFTER(cuEventSynchronize, CUevent event) { merge(seen_finished, live(events, event)); }
AFTER(cuMemPoolCreate, CUmemoryPool* pool, const CUmemPoolProps*) { pools[*pool] = true; }
AFTER(cuMemFreeAsync, CUdeviceptr address, CUstream stream) { end(blocks, address, live(streams, stream).clock); }
AFTER(cuMemAllocHost_v2, void** address, size_t size) { blocks[reinterpret_cast<uint64_t>(*address)] = {size}; }
AFTER(cuMemFreeHost, void* address) { end(blocks, reinterpret_cast<uint64_t>(address)); }
AFTER(cuMemcpyAsync, CUdeviceptr to, CUdeviceptr from, size_t, CUstream stream) { touch(to, stream), touch(from, stream); }
AFTER(cuMemsetD8Async, CUdeviceptr address, unsigned char, size_t, CUstream stream) { touch(address, stream); }
AFTER(cuModuleLoadDataEx, CUmodule* module, const void*, unsigned, CUjit_option*, void**) { modules[*module] = {}; }
AFTER(cuModuleUnload, CUmodule module) { end(modules, module); }
AFTER(cuModuleGetFunction, CUfunction* function, CUmodule module, const char* name) { functions[*function] = {module, name}; }
// clang-format on

AFTER(cuMemAllocFromPoolAsync, CUdeviceptr* address, size_t size, CUmemoryPool pool, CUstream stream) {
  live(pools, pool);
  Resource& block = blocks[*address] = {size};
  touch(block, stream);
  block.made = block.used;
}

AFTER(cuLaunchKernel, CUfunction function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
      unsigned, CUstream stream, void** arguments, void**) {
  const auto& [module, name] = live(functions, function);
  touch(live(modules, module), stream);
  if (name == "store") touch(*static_cast<uint64_t*>(arguments[0]), stream);
}

template <auto Member, class... Arguments>
CUresult watched(Arguments... arguments) {
  [[maybe_unused]] const HiddenFromThreadSanitizer hidden;
  const std::lock_guard lock(mutex);
  const CUresult result = (real.*Member)(arguments...);
  if (result == CUDA_SUCCESS) after(Tag<Member>(), arguments...);
  if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY)
    require(false, ("a call failed with " + std::to_string(result) + " in " + __PRETTY_FUNCTION__).c_str());
  return result;
}

}  // namespace

void install() {
  rollcage::runtime::detail::start_driver();
  real = rollcage::cuda::real;
#define WATCH(name) rollcage::cuda::real.name = &watched<&Functions::name>;
  ROLLCAGE_RUNTIME_CALLS(WATCH)
}

void finish_all(CUcontext context) {
  real.cuCtxPushCurrent_v2(context);
  for (const auto& [stream, queue] : streams) real.cuStreamSynchronize(stream);
  real.cuCtxPopCurrent_v2(&context);
}

std::string leaks() {
  std::string text;
  const auto add = [&](size_t count, const char* what) {
    if (count > 0) text += std::to_string(count) + what;
  };
  add(references, " context references ");
  add(streams.size(), " streams ");
  add(events.size(), " events ");
  // They are kept for reuse, so there may be as many as the shelves and threads can hold at once.
  constexpr size_t kMostPoolsAtOnce = 24;
  add(pools.size() > kMostPoolsAtOnce ? pools.size() : 0, " pools ");
  add(modules.size(), " modules ");
  add(blocks.size(), " blocks ");
  return text;
}

uint64_t ordered_releases() {
  return ordered;
}

}  // namespace witness
