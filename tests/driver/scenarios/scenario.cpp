// scenarios NAME runs one and prints "RESULT CODE TEXT". With no name it lists them, with tabs between the
// fields.

#include "driver/scenarios/scenario.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "support/file.hpp"

namespace scenarios {
namespace {

struct Entry {
  std::string description;
  CUresult (*run)();
};

std::map<std::string, Entry>& all() {
  static std::map<std::string, Entry> entries;
  return entries;
}

std::string own_folder;

}  // namespace

Scenario::Scenario(const char* name, const char* rule, CUresult result, const char* evidence, int traits,
                   CUresult (*run)()) {
  all()[name] = {
      std::string(rule) + '\t' + std::to_string(result) + '\t' + std::to_string(traits) + '\t' + evidence,
      run};
}

void must(CUresult result, int line) {
  if (result == CUDA_SUCCESS) return;
  std::printf("SETUP FAILED with %d on line %d\n", result, line);
  std::exit(2);
}

void expect(bool truth, int line) {
  must(truth ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN, line);
}

CUresult unless_refused(CUresult result, const std::function<bool()>& did_harm) {
  if (result == CUDA_SUCCESS && did_harm()) std::puts("HARMED");
  return result;
}

CUcontext new_context() {
  CUcontext context = nullptr;
  must(cuCtxCreate(&context, nullptr, 0, 0));
  return context;
}

CUcontext new_green_context() {
  CUdevResource all_units{};
  CUdevResource some{};
  unsigned groups = 1;
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUcontext context = nullptr;
  must(cuDeviceGetDevResource(0, &all_units, CU_DEV_RESOURCE_TYPE_SM));
  must(cuDevSmResourceSplitByCount(&some, &groups, &all_units, nullptr, 0, 16));
  must(cuDevResourceGenerateDesc(&description, &some, 1));
  must(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  must(cuCtxFromGreenCtx(&context, green));
  return context;
}

CUcontext primary_context(CUdevice device) {
  CUcontext context = nullptr;
  must(cuDevicePrimaryCtxRetain(&context, device));
  return context;
}

void reset_device() {
  CUcontext context = nullptr;
  must(cuDevicePrimaryCtxReset(0));
  must(cuDevicePrimaryCtxRetain(&context, 0));
  must(cuCtxSetCurrent(context));
}

CUstream new_stream() {
  CUstream stream = nullptr;
  must(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

CUevent new_event() {
  CUevent event = nullptr;
  must(cuEventCreate(&event, 0));
  return event;
}

CUarray new_array() {
  const CUDA_ARRAY3D_DESCRIPTOR shape{64, 64, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CUarray array = nullptr;
  must(cuArray3DCreate(&array, &shape));
  return array;
}

CUdeviceptr on_device(size_t size) {
  CUdeviceptr address = 0;
  must(cuMemAlloc(&address, size));
  return address;
}

CUdeviceptr freed_on_device() {
  on_device(kPage);  // keeps the driver's page mapped, so that a kernel that writes there does not fault
  const CUdeviceptr address = on_device(kPage);
  must(cuMemFree(address));
  return address + 64;
}

CUdeviceptr one_based_array() {
  const CUdeviceptr before = on_device(kPage);
  const CUdeviceptr array = on_device(kPage);
  expect(array == before + kPage);
  must(cuMemFree(before));
  return array - 4;
}

CUmemGenericAllocationHandle new_physical_memory() {
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
  CUmemGenericAllocationHandle memory = 0;
  must(cuMemCreate(&memory, 2 * kMiB, &properties, 0));
  return memory;
}

void map_at(CUdeviceptr address, CUmemGenericAllocationHandle memory) {
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  must(cuMemMap(address, 2 * kMiB, 0, memory, 0));
  must(cuMemSetAccess(address, 2 * kMiB, &access, 1));
}

CUdeviceptr mapped_on_device() {
  CUdeviceptr base = 0;
  must(cuMemAddressReserve(&base, 6 * kMiB, 0, 0, 0));
  map_at(base);
  map_at(base + 2 * kMiB);
  return base;
}

char* on_host(size_t size, int protection) {
  auto* start =
      static_cast<char*>(mmap(nullptr, size + 8 * kMiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start + 4 * kMiB, size, protection);
  return start + 4 * kMiB;
}

char* mapped_file(const std::string& bytes) {
  const int file = memfd_create("data", 0);
  expect(write(file, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size()));
  return static_cast<char*>(mmap(nullptr, kMiB, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
}

char* pinned(size_t size) {
  void* address = nullptr;
  must(cuMemAllocHost(&address, size));
  return static_cast<char*>(address);
}

CUdeviceptr address_of(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

std::string kernels_ptx(size_t frame_bytes) {
  return R"(.version 8.0
.target sm_75
.address_size 64
.visible .entry store(.param .u64 target, .param .u32 number) {
  .reg .b64 %a<3>; .reg .b32 %v;
  ld.param.u32 %v, [number]; ld.param.u64 %a1, [target];
  cvta.to.global.u64 %a2, %a1; st.global.u32 [%a2], %v; ret;
}
.visible .entry ignore(.param .u64 number) { ret; }
.visible .entry store_field(.param .align 8 .b8 record[16]) {
  .reg .b64 %a<4>;
  ld.param.u64 %a1, [record+8]; ld.param.u64 %a3, [record];
  cvta.to.global.u64 %a2, %a1; st.global.u64 [%a2], %a3; ret;
}
.visible .entry spin(.param .u64 duration) {
  .reg .b64 %t<4>; .reg .pred %early;
  mov.u64 %t1, %globaltimer; ld.param.u64 %t2, [duration]; add.u64 %t2, %t1, %t2;
look: mov.u64 %t3, %globaltimer; setp.lt.u64 %early, %t3, %t2; @%early bra look; ret;
}
.visible .entry big_frame(.param .u64 target, .param .u32 at) {
  .local .align 4 .b8 frame[)" +
         std::to_string(frame_bytes) + R"(]; .reg .b64 %a<6>; .reg .b32 %v<3>;
  ld.param.u32 %v1, [at]; cvt.u64.u32 %a1, %v1; mov.u64 %a2, frame; add.u64 %a3, %a2, %a1;
  st.local.u8 [%a3], %v1; ld.local.u32 %v2, [%a2];
  ld.param.u64 %a4, [target]; cvta.to.global.u64 %a5, %a4; st.global.u32 [%a5], %v2; ret;
}
)";
}

std::string built_path(const std::string& name) {
  return own_folder + name;
}

std::string built(const std::string& name) {
  return *rollcage::support::read_file(built_path(name));
}

CUmodule load(const std::string& image) {
  CUmodule module = nullptr;
  must(cuModuleLoadData(&module, image.c_str()));
  return module;
}

CUlibrary load_library(const std::string& image) {
  CUlibrary library = nullptr;
  must(cuLibraryLoadData(&library, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  return library;
}

CUfunction function(const char* name, CUmodule module) {
  CUfunction found = nullptr;
  must(cuModuleGetFunction(&found, module, name));
  return found;
}

CUresult launch(CUfunction kernel, void** arguments, CUstream stream) {
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
}

CUresult launch_store(CUfunction kernel, CUdeviceptr out, CUstream stream) {
  unsigned value = 7;
  void* arguments[] = {&out, &value};
  return launch(kernel, arguments, stream);
}

CUgraph captured(const std::function<void(CUstream)>& work) {
  CUstream stream = new_stream();
  CUgraph graph = nullptr;
  must(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  work(stream);
  must(cuStreamEndCapture(stream, &graph));
  return graph;
}

CUgraph add_conditional(CUgraph graph, bool runs) {
  CUgraphNode node = nullptr;
  CUgraphNodeParams description{CU_GRAPH_NODE_TYPE_CONDITIONAL};
  description.conditional = {0, CU_GRAPH_COND_TYPE_IF, 1, nullptr, primary_context()};
  must(cuGraphConditionalHandleCreate(&description.conditional.handle, graph, primary_context(), runs,
                                      CU_GRAPH_COND_ASSIGN_DEFAULT));
  must(cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &description));
  return description.conditional.phGraph_out[0];
}

CUgraphExec instantiated(CUgraph graph) {
  CUgraphExec executable = nullptr;
  must(cuGraphInstantiate(&executable, graph, 0));
  return executable;
}

void spin(double seconds, CUstream stream) {
  static CUfunction kernel = function("spin");
  auto nanoseconds = static_cast<uint64_t>(seconds * 1e9);
  void* arguments[] = {&nanoseconds};
  must(launch(kernel, arguments, stream));
}

}  // namespace scenarios

int main(int count, char** arguments) {
  using namespace scenarios;
  if (count < 2) {
    for (const auto& [name, entry] : all()) std::printf("%s\t%s\n", name.c_str(), entry.description.c_str());
    return 0;
  }
  own_folder = arguments[0];
  own_folder.erase(own_folder.rfind('/') + 1);
  CUcontext context = nullptr;
  must(cuInit(0));
  must(cuDevicePrimaryCtxRetain(&context, 0));
  must(cuCtxSetCurrent(context));
  const CUresult result = all().at(arguments[1]).run();
  const char* text = "";
  cuGetErrorString(result, &text);
  std::printf("RESULT %d %s\n", result, text);
}
