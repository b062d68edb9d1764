// The host's cost of common driver calls. call_costs.py runs this with and without Rollcage, and compares.
//
// It prints "NAME NANOSECONDS". With "both" it times the driver's own functions, past the hooks, turn by turn
// with the hooked ones, which cancels most of the noise, and adds the median of the differences to each line.

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "support/file.hpp"

namespace {

constexpr char kPtx[] = R"(.version 8.0
.target sm_75
.address_size 64
.visible .entry add(.param .u64 a, .param .u64 b, .param .u64 c, .param .u32 n) {
  .reg .b64 %a<7>; .reg .b32 %v<3>;
  ld.param.u64 %a1, [a]; ld.param.u64 %a2, [b]; ld.param.u64 %a3, [c];
  cvta.to.global.u64 %a4, %a1; cvta.to.global.u64 %a5, %a2; cvta.to.global.u64 %a6, %a3;
  ld.global.u32 %v1, [%a4]; ld.global.u32 %v2, [%a5]; add.u32 %v1, %v1, %v2; st.global.u32 [%a6], %v1; ret;
}
)";
constexpr size_t kSmall = 4096;
constexpr size_t kLarge = 64 << 20;

void must(CUresult result, int line = __builtin_LINE()) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "call_costs: error %d on line %d\n", result, line);
  std::exit(2);
}

// The address that the driver's file gives a function, whatever its symbol table in memory has come to say.
void* direct_address(const std::string& name) {
  link_map* map = nullptr;
  dlinfo(dlopen("libcuda.so.1", RTLD_NOW), RTLD_DI_LINKMAP, &map);
  static const std::string kFile = *rollcage::support::read_file(map->l_name);
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(kFile.data());
  const auto* sections = reinterpret_cast<const Elf64_Shdr*>(&kFile[header.e_shoff]);
  const auto& table =
      *std::find_if(sections, sections + header.e_shnum, [](auto& one) { return one.sh_type == SHT_DYNSYM; });
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(&kFile[table.sh_offset]);
  const auto named = [&](const Elf64_Sym& symbol) {
    return name == &kFile[sections[table.sh_link].sh_offset + symbol.st_name];
  };
  const size_t count = table.sh_size / sizeof *symbols;
  return reinterpret_cast<void*>(map->l_addr + std::find_if(symbols, symbols + count, named)->st_value);
}

struct Api {
  template <class Find>
  explicit Api(Find find)
      : get_current(reinterpret_cast<decltype(get_current)>(find("cuCtxGetCurrent"))),
        launch(reinterpret_cast<decltype(launch)>(find("cuLaunchKernel"))),
        to_device(reinterpret_cast<decltype(to_device)>(find("cuMemcpyHtoD_v2"))),
        to_host(reinterpret_cast<decltype(to_host)>(find("cuMemcpyDtoH_v2"))),
        allocate(reinterpret_cast<decltype(allocate)>(find("cuMemAllocAsync"))),
        free(reinterpret_cast<decltype(free)>(find("cuMemFreeAsync"))),
        begin_capture(reinterpret_cast<decltype(begin_capture)>(find("cuStreamBeginCapture_v2"))),
        end_capture(reinterpret_cast<decltype(end_capture)>(find("cuStreamEndCapture"))),
        destroy_graph(reinterpret_cast<decltype(destroy_graph)>(find("cuGraphDestroy"))),
        launch_graph(reinterpret_cast<decltype(launch_graph)>(find("cuGraphLaunch"))),
        wait(reinterpret_cast<decltype(wait)>(find("cuStreamSynchronize"))) {}

  decltype(&cuCtxGetCurrent) get_current;
  decltype(&cuLaunchKernel) launch;
  decltype(&cuMemcpyHtoD) to_device;
  decltype(&cuMemcpyDtoH) to_host;
  decltype(&cuMemAllocAsync) allocate;
  decltype(&cuMemFreeAsync) free;
  decltype(&cuStreamBeginCapture) begin_capture;
  decltype(&cuStreamEndCapture) end_capture;
  decltype(&cuGraphDestroy) destroy_graph;
  decltype(&cuGraphLaunch) launch_graph;
  decltype(&cuStreamSynchronize) wait;
};

// What each thread has of its own.
struct Lane {
  Lane() : host(kLarge, 1) {
    must(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    must(cuMemAlloc(&large, kLarge));
    for (CUdeviceptr& block : small) must(cuMemAlloc(&block, kSmall));
  }

  CUstream stream = nullptr;
  CUdeviceptr large = 0;
  CUdeviceptr small[3] = {};
  std::vector<char> host;
  CUgraph graph = nullptr;
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

class Bench {
 public:
  Bench(size_t threads, int rounds, std::vector<Api> apis)
      : lanes_(threads), rounds_(rounds), apis_(std::move(apis)) {
    must(cuCtxGetCurrent(&context_));
  }

  // Prints the median over the rounds, for each API, of the time of one `step` on a thread. `tidy` follows
  // each round, and is not timed.
  template <class Step>
  void measure(const char* name, int steps, Step step, void (*tidy)(const Api&, Lane&) = nullptr) {
    std::vector<std::vector<double>> times(apis_.size());
    std::barrier together(static_cast<ptrdiff_t>(lanes_.size()));
    const auto work = [&](Lane& lane) {
      must(cuCtxSetCurrent(context_));
      for (size_t turn = 0; turn < (rounds_ + 1) * apis_.size(); ++turn) {
        const size_t which = (turn + turn / apis_.size()) % apis_.size();
        together.arrive_and_wait();
        const auto start = std::chrono::steady_clock::now();
        for (int count = 0; count < steps; ++count) step(apis_[which], lane);
        if (lanes_.size() > 1) together.arrive_and_wait();
        const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
        if (&lane == lanes_.data() && turn >= apis_.size()) times[which].push_back(took.count() / steps);
        must(cuStreamSynchronize(lane.stream));
        if (tidy) tidy(apis_[which], lane);
      }
    };
    {
      std::vector<std::jthread> others;
      for (size_t index = 1; index < lanes_.size(); ++index)
        others.emplace_back(work, std::ref(lanes_[index]));
      work(lanes_[0]);
    }
    std::printf("%s %.1f", name, median(times.back()));
    if (times.size() > 1) {
      for (size_t round = 0; round < times[0].size(); ++round) times[0][round] -= times[1][round];
      std::printf(" %.1f", median(times[0]));
    }
    std::printf("\n");
  }

  Lane& first_lane() { return lanes_[0]; }

 private:
  CUcontext context_ = nullptr;
  std::vector<Lane> lanes_;
  size_t rounds_;
  std::vector<Api> apis_;
};

CUresult launch_once(const Api& api, CUfunction kernel, Lane& lane) {
  unsigned length = 1;
  void* values[] = {&lane.small[0], &lane.small[1], &lane.small[2], &length};
  return api.launch(kernel, 1, 1, 1, 1, 1, 1, 0, lane.stream, values, nullptr);
}

void time_graphs(CUfunction kernel, int rounds, const std::vector<Api>& apis) {
  constexpr int kNodes = 5000;
  const auto capture = [&](const Api& api, Lane& lane) {
    must(api.begin_capture(lane.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int node = 0; node < kNodes; ++node) must(launch_once(api, kernel, lane));
    must(api.end_capture(lane.stream, &lane.graph));
  };
  // The driver is three times as fast in memory that an earlier graph has left.
  Bench(1, std::min(rounds / 4, 25), apis).measure("capture-5000-nodes", 1, capture);
  Bench(1, rounds / 4, apis).measure("capture-in-freed-memory", 1, capture, [](const Api& api, Lane& lane) {
    must(api.destroy_graph(lane.graph));
  });
  Lane source;
  CUgraphExec executable = nullptr;
  capture(apis[0], source);
  must(cuGraphInstantiate(&executable, source.graph, 0));
  const auto launch = [&](const Api& api, Lane& lane) { must(api.launch_graph(executable, lane.stream)); };
  Bench bench(1, rounds / 4, apis);
  // A stream's first 1,152 launches touch new pages of the recording, which is a cost of the stream's.
  for (int count = 0; count < 1200; ++count) must(launch_once(apis[0], kernel, bench.first_lane()));
  bench.measure("launch-5000-nodes", 8, launch);
  bench.measure("launch-it-after-a-wait", 1, launch);
  bench.measure("launch-it-and-wait", 1, [&](const Api& api, Lane& lane) {
    launch(api, lane);
    must(api.wait(lane.stream));
  });
}

// On the legacy stream, whose structures take the longest to find.
int time_first_launch(CUfunction kernel) {
  CUdeviceptr block = 0;
  must(cuMemAlloc(&block, kSmall));
  unsigned length = 1;
  void* values[] = {&block, &block, &block, &length};
  const auto start = std::chrono::steady_clock::now();
  must(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, values, nullptr));
  const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
  std::printf("first-launch %.0f\n", took.count());
  return cuCtxSynchronize();
}

}  // namespace

// call_costs THREADS LIVE_ALLOCATIONS ROUNDS [both]. With 0 threads it only starts CUDA, and with 0 rounds it
// times the first launch.
int main(int count, char** arguments) {
  if (count < 4) return 2;
  CUcontext context = nullptr;
  must(cuInit(0));
  must(cuDevicePrimaryCtxRetain(&context, 0));
  must(cuCtxSetCurrent(context));
  const size_t threads = std::atoi(arguments[1]);
  if (threads == 0) return 0;

  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  must(cuModuleLoadData(&module, kPtx));
  must(cuModuleGetFunction(&kernel, module, "add"));
  for (int live = std::atoi(arguments[2]); live > 0; --live) {
    CUdeviceptr block = 0;
    must(cuMemAlloc(&block, 512));
  }
  if (std::atoi(arguments[3]) == 0) return time_first_launch(kernel);
  std::vector<Api> apis{Api([](const char* name) { return dlsym(RTLD_DEFAULT, name); })};
  if (count > 4) apis.emplace_back(direct_address);
  const int rounds = std::atoi(arguments[3]);
  Bench bench(threads, rounds, apis);
  const int share = static_cast<int>(threads);

  bench.measure("cuCtxGetCurrent", 5000, [](const Api& api, Lane&) {
    CUcontext current = nullptr;
    must(api.get_current(&current));
  });
  bench.measure("launch", 100, [&](const Api& api, Lane& lane) { must(launch_once(api, kernel, lane)); });
  bench.measure("4KiB-to-device", 48 / share, [](const Api& api, Lane& lane) {
    must(api.to_device(lane.large, lane.host.data(), kSmall));
  });
  bench.measure("4KiB-to-host", 48 / share,
                [](const Api& api, Lane& lane) { must(api.to_host(lane.host.data(), lane.large, kSmall)); });
  bench.measure("pool-allocate-and-free", 200, [](const Api& api, Lane& lane) {
    CUdeviceptr block = 0;
    must(api.allocate(&block, kSmall, lane.stream));
    must(api.free(block, lane.stream));
  });
  Bench(threads, std::max(3, rounds / 8), apis).measure("64MiB-to-host", 1, [](const Api& api, Lane& lane) {
    must(api.to_host(lane.host.data(), lane.large, kLarge));
  });
  if (threads == 1 && rounds >= 4) time_graphs(kernel, rounds, apis);
}
