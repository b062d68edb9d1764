#pragma once

#include <cuda.h>
#include <sys/mman.h>

#include <functional>
#include <string>

// Short programs on the driver API: mistakes, and correct near misses. Each runs in a process of its own, in
// the primary context, and returns the result of the call that it is about.
namespace scenarios {

enum Traits {
  kNone = 0,
  kRealGpuOnly = 1,
  kStrict = 2,  // the rule is tripped only under --strict
  kDoubleOnly = 4,
};

struct Scenario {
  // `rule` is "" for a correct program. `evidence` must appear in the report.
  Scenario(const char* name, const char* rule, CUresult result, const char* evidence, int traits,
           CUresult (*run)());
};

#define SCENARIO(name, rule, result, evidence, traits)                      \
  CUresult name();                                                          \
  const Scenario name##_entry(#name, rule, result, evidence, traits, name); \
  CUresult name()
#define MISTAKE(name, rule, result, evidence) SCENARIO(name, rule, CUDA_##result, evidence, kNone)
#define CORRECT(name, result) SCENARIO(name, "", CUDA_##result, "", kNone)
#define GPU_MISTAKE(name, rule, result, evidence) SCENARIO(name, rule, CUDA_##result, evidence, kRealGpuOnly)
#define DOUBLE_CORRECT(name, result) SCENARIO(name, "", CUDA_##result, "", kDoubleOnly)
#define GPU_CORRECT(name, result) SCENARIO(name, "", CUDA_##result, "", kRealGpuOnly)

// Ends the process unless a step that should work did.
void must(CUresult result, int line = __builtin_LINE());
void expect(bool truth, int line = __builtin_LINE());

// For a mistake that the bare driver accepts. If it has, `did_harm` is asked, and "HARMED" printed.
CUresult unless_refused(CUresult result, const std::function<bool()>& did_harm);

constexpr size_t kPage = 4096;
constexpr size_t kMiB = 1 << 20;

CUcontext new_context();
CUcontext new_green_context();
CUcontext primary_context(CUdevice device = 0);
void reset_device();
CUstream new_stream();
CUevent new_event();
CUarray new_array();
CUdeviceptr on_device(size_t size);
CUdeviceptr freed_on_device();
// Four bytes below a live block, in a freed one: an array that counts from 1.
CUdeviceptr one_based_array();
CUmemGenericAllocationHandle new_physical_memory();
// 2 MiB, at a reserved address.
void map_at(CUdeviceptr address, CUmemGenericAllocationHandle memory = new_physical_memory());
// A reservation of 6 MiB whose first 4 are two mappings.
CUdeviceptr mapped_on_device();
// `size` bytes between two stretches that cannot be touched.
char* on_host(size_t size, int protection = PROT_READ | PROT_WRITE);
// A shared mapping of 1 MiB, over a file of its own that holds `bytes`.
char* mapped_file(const std::string& bytes);
char* pinned(size_t size);
CUdeviceptr address_of(const void* pointer);

// store(out, value), ignore(number), store_field({count, out}), spin(nanoseconds), big_frame(out, index).
std::string kernels_ptx(size_t frame_bytes = 16);
// A file that the build made from kernel.cu, which has `store`.
std::string built_path(const std::string& name);
std::string built(const std::string& name);
CUmodule load(const std::string& image = kernels_ptx());
CUlibrary load_library(const std::string& image = kernels_ptx());
CUfunction function(const char* name = "store", CUmodule module = load());
CUresult launch(CUfunction kernel, void** arguments, CUstream stream = nullptr);
CUresult launch_store(CUfunction kernel, CUdeviceptr out, CUstream stream = nullptr);
// Captures what `work` gives to the stream.
CUgraph captured(const std::function<void(CUstream)>& work);
// Returns its body.
CUgraph add_conditional(CUgraph graph, bool runs);
CUgraphExec instantiated(CUgraph graph);
void spin(double seconds, CUstream stream = nullptr);

}  // namespace scenarios
