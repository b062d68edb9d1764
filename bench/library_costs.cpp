// library_costs [ROUNDS]: the host's cost of rollcage::runtime against the driver calls that it stands for.
//
// Both sides run in one process, on one stream, turn by turn. A ratio is the median of the rounds' ratios.
// The driver's side always has the context current; the library's is timed with it and with none.

#include <cuda.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "rollcage/runtime.hpp"

namespace {

namespace rt = rollcage::runtime;

constexpr char kEmptyKernel[] = R"(.version 8.0
.target sm_75
.address_size 64
.visible .entry empty(.param .u64 a, .param .u64 b, .param .u64 c, .param .u32 n) { ret; }
)";
constexpr int kCallsPerTurn = 200;  // too few to fill the driver's queue
constexpr size_t kBlockBytes = 4096;

void require(CUresult result) {
  if (result != CUDA_SUCCESS) throw std::runtime_error("the driver returned " + std::to_string(result));
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

struct Comparison {
  template <class Step>
  double turn(CUcontext current, Step step) const {
    require(cuCtxSetCurrent(current));
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCallsPerTurn; ++call) step();
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    stream.wait();
    return took.count() / kCallsPerTurn;
  }

  template <class Raw, class Ours>
  void print(const char* name, Raw raw, Ours ours) const {
    for (CUcontext current : {context.native(), CUcontext{}}) {
      std::vector<double> raws, ourses, ratios;
      for (int round = 0; round < rounds; ++round) {
        if (round % 2) ourses.push_back(turn(current, ours));
        raws.push_back(turn(context.native(), raw));
        if (round % 2 == 0) ourses.push_back(turn(current, ours));
        ratios.push_back(ourses.back() / raws.back());
      }
      std::printf("%-28s %-8s %7.0f %8.0f %6.3f\n", name, current ? "its own" : "none", median(raws),
                  median(ourses), median(ratios));
    }
  }

  rt::Context context;
  rt::Stream stream;
  int rounds;
};

void compare_launches(const Comparison& comparison, const rt::Pool& pool) {
  const rt::Stream& stream = comparison.stream;
  const rt::Kernel kernel(rt::Module(comparison.context, kEmptyKernel), "empty");
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  require(cuCtxSetCurrent(comparison.context.native()));
  require(cuModuleLoadData(&module, kEmptyKernel));
  require(cuModuleGetFunction(&function, module, "empty"));

  const rt::Buffer buffers[] = {pool.allocate(stream, kBlockBytes), pool.allocate(stream, kBlockBytes),
                                pool.allocate(stream, kBlockBytes)};
  const rt::View<float> views[] = {buffers[0].view<float>(), buffers[1].view<float>(),
                                   buffers[2].view<float>()};
  float* addresses[] = {stream.use(views[0]), stream.use(views[1]), stream.use(views[2])};
  unsigned length = 1;
  void* values[] = {&addresses[0], &addresses[1], &addresses[2], &length};
  const auto raw = [&, handle = stream.native()] {
    require(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, handle, values, nullptr));
  };
  comparison.print("launch, three buffers", raw,
                   [&] { stream.launch(kernel, {}, buffers[0], buffers[1], buffers[2], length); });
  comparison.print("launch, three views", raw,
                   [&] { stream.launch(kernel, {}, views[0], views[1], views[2], length); });
}

void compare_pools(const Comparison& comparison, const rt::Pool& pool) {
  // Like ours, the driver's own pool is to keep its memory across waits.
  CUmemoryPool drivers = nullptr;
  cuuint64_t everything = UINT64_MAX;
  require(cuDeviceGetDefaultMemPool(&drivers, 0));
  require(cuMemPoolSetAttribute(drivers, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &everything));
  const auto raw = [handle = comparison.stream.native()] {
    CUdeviceptr block = 0;
    require(cuMemAllocAsync(&block, kBlockBytes, handle));
    require(cuMemFreeAsync(block, handle));
  };
  comparison.print("allocate and free", raw, [&] { pool.allocate(comparison.stream, kBlockBytes); });
}

}  // namespace

int main(int count, char** arguments) try {
  const rt::Context context;
  const rt::Pool pool(context);
  const int rounds = std::max(count > 1 ? std::atoi(arguments[1]) : 1000, 1);
  std::printf("%-28s %-8s %7s %8s %6s\n", "ns a call", "context", "driver", "library", "ratio");
  const Comparison comparison{context, rt::Stream(context), rounds};
  compare_launches(comparison, pool);
  compare_pools(comparison, pool);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
