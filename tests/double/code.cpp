#include <csignal>
#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>

#include "double/double.hpp"
#include "formats/cubin.hpp"
#include "formats/image.hpp"
#include "support/file.hpp"

namespace cuda_double {
namespace {

namespace formats = rollcage::formats;

CUmodule spare_instance;

// As the JIT of driver 580 does.
void crash_on_long_path(std::string_view ptx) {
  for (const formats::PtxFile& file : formats::read_ptx(ptx).files) {
    if (file.path.size() > 16'000) std::raise(SIGSEGV);
  }
}

// The driver keeps a copy of the cubin, into which each function's name points.
void keep_cubin(CUmod_st& module, std::span<const formats::Code> codes) {
  const auto cubin = std::ranges::find(codes, formats::Code::Kind::cubin, &formats::Code::kind);
  if (cubin == codes.end()) return;
  module.cubin = *formats::unpack(*cubin, 1 << 30);
  for (const formats::CubinSymbol& symbol : formats::cubin_symbols(module.cubin)) {
    if (symbol.kernel) module.functions.at(std::string(symbol.name)).symbol = symbol.name.data();
  }
}

CUresult load(CUmodule* module, const void* image, const Owned& owner) {
  const std::string_view memory(static_cast<const char*>(image), size_t{1} << 32);
  const auto listed = formats::list_code(memory.substr(0, formats::measure_image(memory).size));
  if (!listed) return CUDA_ERROR_INVALID_IMAGE;
  for (const formats::Code& code : *listed) {
    if (code.kind != formats::Code::Kind::ptx) continue;
    if (code.ptx_version > formats::Version{9, 0}) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    if (code.architecture.sm > 90) return CUDA_ERROR_INVALID_PTX;
    const std::string ptx = *formats::unpack(code, 1 << 30);
    crash_on_long_path(ptx);
    auto loaded = std::make_unique<CUmod_st>(CUmod_st{owner});
    for (const formats::PtxFunction& kernel : formats::read_ptx(ptx).functions) {
      if (kernel.parameter_bytes() > 4096) return CUDA_ERROR_INVALID_PTX;
      CUfunc_st& function = loaded->functions[std::string(kernel.name)] = {
          loaded.get(), nullptr, std::string(kernel.name), {}, kernel.local_bytes};
      size_t end = 0;
      for (const formats::PtxVariable& parameter : kernel.parameters) {
        const size_t offset = (end + parameter.alignment - 1) / parameter.alignment * parameter.alignment;
        function.parameters.emplace_back(offset, parameter.size);
        end = offset + parameter.size;
      }
    }
    keep_cubin(*loaded, *listed);
    *module = loaded.release();
    return CUDA_SUCCESS;
  }
  return CUDA_ERROR_NO_BINARY_FOR_GPU;
}

CUresult gather(const CUfunc_st& function, void** array, void** extra, char* bytes) {
  if (function.parameters.empty()) return CUDA_SUCCESS;
  if (extra) {
    const size_t size = *static_cast<size_t*>(extra[3]);
    if (size > function.parameters.back().first + function.parameters.back().second)
      return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    std::memcpy(bytes, extra[1], size);
    return size ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  }
  for (const auto& [offset, size] : function.parameters) {
    if (!array || !*array) return CUDA_ERROR_INVALID_VALUE;
    std::memcpy(bytes + offset, *array++, size);
  }
  return CUDA_SUCCESS;
}

bool has_failed_a_load = false;

}  // namespace

Work run(const CUfunc_st& function, const std::vector<uint64_t>& arguments) {
  CUctx_st& context = *context_stack.back();
  Work work;
  uint64_t address = arguments.empty() ? 0 : arguments[0];
  if (function.name == "store_through") {
    const auto* table = find_allocation(address);
    std::memcpy(&address, table->second.bytes + (address - table->first), sizeof address);
  }
  if (function.name == "spin") {
    work.lasts = std::chrono::nanoseconds(arguments[0]);
    context.busy_until = std::max(context.busy_until, std::chrono::steady_clock::now()) + work.lasts;
  } else if (function.name == "store" || function.name == "store_through" ||
             (function.name == "store_unless_zero" && static_cast<uint32_t>(arguments[1]) != 0)) {
    const auto* target = find_allocation(address);
    if (target) std::memcpy(target->second.bytes + (address - target->first), &arguments[1], 4);
    // A freed block beside a live one is on a page that is still mapped.
    const auto* neighbour = find_allocation(address - 4096);
    if (!target && (!neighbour || neighbour->second.is_mapped)) work.fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    if (address % 4 != 0) work.fault = CUDA_ERROR_MISALIGNED_ADDRESS;
  } else if (function.name == "ncclDevKernel_Wait") {
    work.gate = {{reinterpret_cast<const volatile uint64_t*>(address), arguments[1]}, arguments[2]};
    context.gates.push_back(work.gate);
  } else if (function.name == "fail_assertion") {
    work.fault = CUDA_ERROR_ASSERT;
  } else if (function.name == "lose_context") {
    work.fault = static_cast<CUresult>(arguments[0]);
  }
  if (work.fault) {
    fault_state = {address, function.name != "lose_context"};
    fault(context.device, work.fault);
  }
  return work;
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  ENTER(usable());
  if (std::getenv("DOUBLE_FAILS_FIRST_LOAD") && !std::exchange(has_failed_a_load, true))
    return CUDA_ERROR_OUT_OF_MEMORY;
  return load(module, image, owned_by_current());
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned /*count*/,
                            CUjit_option* /*options*/, void** /*values*/) {
  return cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  const auto image = rollcage::support::read_file(path);
  return image ? cuModuleLoadData(module, image->c_str()) : CUDA_ERROR_FILE_NOT_FOUND;
}

CUresult cuModuleUnload(CUmodule module) {
  ENTER(initialized());
  crash_unless_alive(module);
  module->destroyed = true;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  crash_unless_alive(module);
  const auto found = module->functions.find(name);
  if (found == module->functions.end()) return CUDA_ERROR_NOT_FOUND;
  *function = &found->second;
  return CUDA_SUCCESS;
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* /*options*/,
                           void** /*values*/, unsigned /*count*/, CUlibraryOption* /*own_options*/,
                           void** /*own_values*/, unsigned /*own_count*/) {
  ENTER(initialized());
  return load(reinterpret_cast<CUmodule*>(library), image, {});
}

CUresult cuLibraryUnload(CUlibrary library) {
  ENTER(initialized());
  if (CUmodule instance = reinterpret_cast<CUmodule>(library)->instance)
    (spare_instance = instance)->destroyed = true;
  return cuModuleUnload(reinterpret_cast<CUmodule>(library));
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  return cuModuleGetFunction(reinterpret_cast<CUfunction*>(kernel), reinterpret_cast<CUmodule>(library),
                             name);
}

// Each library has a module for the context. Its functions take the addresses of those of an unloaded one.
CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  ENTER(usable());
  const CUfunc_st& original = *reinterpret_cast<CUfunction>(kernel);
  CUmodule& instance = original.module->instance;
  if (!instance || !instance->alive()) {
    instance = spare_instance ? std::exchange(spare_instance, nullptr) : new CUmod_st;
    static_cast<Owned&>(*instance) = owned_by_current();
    for (const auto& [name, known] : original.module->functions)
      (instance->functions[name] = known).module = instance;
  }
  return cuModuleGetFunction(function, instance, original.name.c_str());
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) {
  *module = function->module;
  return initialized();
}

// A function of the driver's private tables, through which NVIDIA's libraries unload code unseen.
extern "C" [[gnu::visibility("default")]] void replace_kernel_unseen(CUfunction old, CUfunction with) {
  old->parameters = with->parameters;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* size) {
  if (index >= function->parameters.size()) return CUDA_ERROR_INVALID_VALUE;
  std::tie(*offset, *size) = function->parameters[index];
  return CUDA_SUCCESS;
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t* offset, size_t* size) {
  return cuFuncGetParamInfo(reinterpret_cast<CUfunction>(kernel), index, offset, size);
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  crash_unless_alive(function->module);
  *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK           ? 1024
           : attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? 48 << 10
           : attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES ? static_cast<int>(function->frame_bytes)
                                                             : 0;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction /*function*/, int threads,
                                                     size_t /*shared*/) {
  *blocks = std::min(32, 2048 / threads);
  return CUDA_SUCCESS;
}

// What it links is the PTX itself.
CUresult cuLinkCreate(unsigned /*count*/, CUjit_option* /*options*/, void** /*values*/, CUlinkState* link) {
  ENTER(usable());
  *link = new CUlinkState_st;
  return CUDA_SUCCESS;
}

CUresult cuLinkAddData(CUlinkState link, CUjitInputType /*type*/, void* data, size_t /*size*/,
                       const char* /*name*/, unsigned /*count*/, CUjit_option* /*options*/,
                       void** /*values*/) {
  crash_unless_alive(link);
  crash_on_long_path(static_cast<const char*>(data));
  link->text += static_cast<const char*>(data);
  return CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState link, void** image, size_t* size) {
  crash_unless_alive(link);
  *image = link->text.data();
  *size = link->text.size() + 1;
  return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState link) {
  crash_unless_alive(link);
  link->destroyed = true;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void** array, void** extra) {
  const InContextOf its(stream);
  ENTER(usable());
  crash_unless_alive(stream);
  crash_unless_alive(function->module);
  if (function->module->context && function->module->context != context_stack.back()->root())
    return CUDA_ERROR_INVALID_HANDLE;
  uint64_t arguments[512] = {};
  if (const CUresult result = gather(*function, array, extra, reinterpret_cast<char*>(arguments)))
    return result;
  const uint64_t threads = uint64_t{block_x} * block_y * block_z;
  if (grid_x * grid_y * grid_z == 0 || grid_x > INT32_MAX || grid_y > 65535 || threads == 0 ||
      threads > 1024 || shared > 48 << 10 || function->frame_bytes >= 512 << 10) {
    if (stream > CU_STREAM_PER_THREAD && stream->in_capture()) stream->origin()->broken = true;
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (function->frame_bytes > 64 << 10) return CUDA_ERROR_OUT_OF_MEMORY;
  if (function->name == "rollcage_sweep") run_sweep(reinterpret_cast<const char*>(arguments));
  const std::vector words(arguments, arguments + 3);
  if (function->name == "store_late") store_late(stream, words);
  if (!capture(stream, {{}, CU_GRAPH_NODE_TYPE_KERNEL, function, words}))
    enqueue(stream, run(*function, words));
  return CUDA_SUCCESS;
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                                   CUstream stream, void** array) {
  if (grid_x > 132 * std::min(32U, 2048 / block_x)) return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
  return cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, array,
                        nullptr);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* c, CUfunction function, void** array, void** extra) {
  for (const CUlaunchAttribute& option : std::span(c->attrs, c->numAttrs)) {
    if (option.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
      record_event(option.value.programmaticEvent.event, c->hStream);
  }
  return cuLaunchKernel(function, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY,
                        c->blockDimZ, c->sharedMemBytes, c->hStream, array, extra);
}
