#include "intercept/driver/guarded_calls.hpp"

#include "clients/cuda_runtime.hpp"
#include "clients/pytorch.hpp"
#include "intercept/driver/objects.hpp"

namespace rollcage::intercept::driver {
namespace {

fence::Imports& imports() {
  return support::forever<fence::Imports>();
}

// NVIDIA's libraries' own memory is not the program's arrays.
GuardedMemory* guard_for(Call& call, const CUdeviceptr* result, uint64_t size) {
  GuardedMemory* memory = call.guarded();
  if (!memory || !result || size == 0 || GuardedMemory::is_filling_pool()) return nullptr;
  clients::guard_pytorch(*memory);
  return clients::caller_is_library(call.return_address()) ? nullptr : memory;
}

std::optional<CUresult> serve(GuardedMemory& memory, const fence::Request& request, CUdeviceptr* result) {
  const uint64_t address = memory.allocate(request);
  if (address == 0) return std::nullopt;
  *result = address;
  return CUDA_SUCCESS;
}

std::optional<CUresult> serve_plain(Call& call, GuardedMemory& memory, uint64_t size, CUdeviceptr* result) {
  // With no context the driver has its own answer.
  const Owner owner = current_owner(call);
  if (owner.device == tracker::kNoDevice) return std::nullopt;
  const fence::Stream stream = GuardedMemory::stream_of(owner.context, recorder::kLegacyStream);
  return serve(memory, {fence::Kind::plain, size, owner.device, stream, 0, call.moment()}, result);
}

bool is_plain_pool(Call& call, uint64_t pool, int device) {
  CUmemoryPool usual = nullptr;
  if (ask(real.cuDeviceGetDefaultMemPool, &usual, device) == CUDA_SUCCESS && word(usual) == pool) return true;
  const auto* live = call.thread().find_live(Kind::pool, pool);
  return live && live->device == device && live->note;
}

std::optional<fence::Ledger::Found> guarded_array(Call& call, uint64_t address) {
  return call.guarded() ? call.guarded()->ledger().find(address) : std::nullopt;
}

template <class Change>
tracker::Usage usage_of_pool(Call& call, uint64_t pool, Change change) {
  for (const fence::Heap* heap :
       call.guarded() ? call.guarded()->fence().heaps() : std::vector<fence::Heap*>()) {
    const tracker::Usage usage = call.guarded()->ledger().usage(pool, heap->device(), change);
    if (usage.arrays.added != 0) return usage;
  }
  return {};
}

}  // namespace

std::optional<CUresult> AllocateGuarded::forward(Call& call) {
  GuardedMemory* memory = guard_for(call, result_, size_);
  if (!memory) return std::nullopt;
  if (memory_ == tracker::Memory::device) return serve_plain(call, *memory, size_, result_);
  memory->leave(fence::Unguarded::unsupported, size_);
  return std::nullopt;
}

std::optional<CUresult> AllocateGuardedRows::forward(Call& call) {
  const bool is_valid =
      pitch_result_ && (element_ == 4 || element_ == 8 || element_ == 16) && width_ < INT32_MAX;
  const uint64_t pitch = formats::align_up(width_, fence::kAlignment);
  const uint64_t size = is_valid ? formats::multiply_add(pitch, size_, 0) : 0;
  GuardedMemory* memory = guard_for(call, result_, size);
  const auto result = memory ? serve_plain(call, *memory, size, result_) : std::nullopt;
  if (result) *pitch_result_ = pitch;
  return result;
}

std::optional<CUresult> AllocateGuardedInPool::forward(Call& call) {
  GuardedMemory* memory = guard_for(call, result_, size_);
  const int device = memory ? call.thread().device_of(Kind::context, call.context()) : tracker::kNoDevice;
  if (device == tracker::kNoDevice) return std::nullopt;
  auto* pool = reinterpret_cast<CUmemoryPool>(pool_);
  if (!pool) ask(real.cuDeviceGetMemPool, &pool, device);
  if (!is_plain_pool(call, word(pool), device)) {
    memory->leave(fence::Unguarded::for_graph_or_pool, size_);
    return std::nullopt;
  }
  const fence::Stream stream = GuardedMemory::stream_of(call.context(), call.stream());
  return serve(*memory, {fence::Kind::ordered, size_, device, stream, word(pool), call.moment()}, result_);
}

std::optional<CUresult> FreeGuarded::forward(Call& call) {
  GuardedMemory* memory = call.guarded();
  if (!memory || !memory->covers(address_)) return std::nullopt;
  // Some modes of capture forbid cuMemFree, and a graph may free only what a graph has allocated.
  if (const CUresult refusal =
          call.stream() == 0 && call.tracker().captures.any() ? real.cuMemFree_v2(0) : CUDA_SUCCESS)
    return refusal;
  if (call.is_captured()) return CUDA_ERROR_INVALID_VALUE;
  if (call.stream() != 0 && call.context() == 0) return CUDA_ERROR_INVALID_CONTEXT;
  return memory->free(address_, GuardedMemory::stream_of(call.context(), call.stream()), call.moment());
}

void GetGuardedAttributes::update(Call& call) {
  const auto array = guarded_array(call, address_);
  for (size_t index = 0; array && index < values_.size(); ++index) {
    const bool of_pool = array->kind == fence::Kind::ordered;
    const auto answer = [&](auto value) { std::memcpy(values_[index], &value, sizeof value); };
    switch (attributes_[index]) {
      case CU_POINTER_ATTRIBUTE_CONTEXT: answer(of_pool ? 0 : array->stream.context); break;
      case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: answer(array->base); break;
      case CU_POINTER_ATTRIBUTE_RANGE_SIZE: answer(array->size); break;
      case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: answer(of_pool ? array->account : 0); break;
      case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE: answer(!of_pool); break;
      case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES: answer(0); break;
      default: break;
    }
  }
  GetPointerAttributes::update(call);
}

// The driver has that attribute for such pages only as a flag of the whole context.
std::optional<CUresult> SetGuardedAttribute::forward(Call& call) {
  const auto array =
      attribute_ == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS ? guarded_array(call, address_) : std::nullopt;
  if (!array) return std::nullopt;
  const cuda::InContext its(array->stream.context);
  if (unsigned flags = 0; ask(real.cuCtxGetFlags, &flags) == CUDA_SUCCESS)
    ask(real.cuCtxSetFlags, flags | CU_CTX_SYNC_MEMOPS);
  return CUDA_SUCCESS;
}

std::optional<CUresult> GetGuardedRange::forward(Call& call) {
  const auto answer = [&](const auto& array) {
    if (base_) *base_ = array.base;
    if (size_) *size_ = array.size;
    return CUDA_SUCCESS;
  };
  if (const auto import = imports().find(address_)) return answer(*import);
  if (!call.guarded() || !call.guarded()->covers(address_)) return std::nullopt;
  const auto array = guarded_array(call, address_);
  return array ? answer(*array) : CUDA_ERROR_NOT_FOUND;
}

std::optional<CUresult> GetPhysicalAt::forward(Call& call) {
  if (call.guarded() && call.guarded()->covers(address_)) return CUDA_ERROR_INVALID_VALUE;
  return std::nullopt;
}

void GetFreeMemory::update(Call& call) {
  if (call.guarded() && free_)
    *free_ += call.guarded()->ledger().totals(current_owner(call).device).idle_in_pools;
}

void GetPoolAttribute::update(Call& call) {
  const tracker::Usage usage = usage_of_pool(call, pool_, nullptr);
  const auto add = [&](int64_t bytes) { *static_cast<cuuint64_t*>(value_) += bytes; };
  switch (attribute_) {
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: return add(usage.requested.current);
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: return add(usage.requested.peak);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: return add(usage.reserved.current);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: return add(usage.reserved.peak);
    default: return;
  }
}

void SetPoolAttribute::update(Call& call) {
  if (attribute_ == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
    usage_of_pool(
        call, pool_, +[](tracker::Usage& usage) { usage.requested.peak = usage.requested.current; });
  if (attribute_ == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)
    usage_of_pool(
        call, pool_, +[](tracker::Usage& usage) { usage.reserved.peak = usage.reserved.current; });
}

std::optional<CUresult> ShareArray::forward(Call& call) {
  const uint64_t address = call.guarded() && handle_ ? GuardedMemory::shared_for(address_) : 0;
  if (address == 0 || !call.guarded()->covers(address)) return std::nullopt;
  const auto array = guarded_array(call, address);
  if (!array || array->kind == fence::Kind::ordered) return CUDA_ERROR_INVALID_VALUE;
  return call.guarded()->exports().make_handle(*array, *handle_);
}

std::optional<CUresult> OpenSharedArray::forward(Call& call) {
  if (!result_ || !fence::Imports::is_ours(handle_)) return std::nullopt;
  std::vector devices{current_owner(call).device};
  if (devices[0] == tracker::kNoDevice) return CUDA_ERROR_INVALID_CONTEXT;
  for (const tracker::Object& context : call.tracker().objects.live(Kind::context)) {
    if (context.device != tracker::kNoDevice && std::ranges::count(devices, context.device) == 0)
      devices.push_back(context.device);
  }
  return imports().open(handle_, devices, *result_);
}

void OpenSharedArray::update(Call& call) {
  const auto import = imports().find(*result_);
  if (!import) return Import::update(call);
  size_ = import->size;
  Allocate::update(call);  // NOLINT(bugprone-parent-virtual-call): the driver does not know its size
}

std::optional<CUresult> CloseSharedArray::forward(Call& /*call*/) {
  is_ours_ = imports().close(address_);
  return is_ours_ ? std::optional(CUDA_SUCCESS) : std::nullopt;
}

void CloseSharedArray::update(Call& call) {
  if (!is_ours_) return CloseImport::update(call);
  if (!imports().find(address_)) Free::update(call);  // NOLINT(bugprone-parent-virtual-call)
}

void end_guarded_stream(Call& call) {
  if (!call.guarded() || call.record().context == 0 || recorder::is_default_stream(call.stream())) return;
  for (fence::Heap* heap : call.guarded()->fence().heaps())
    heap->end_stream(GuardedMemory::stream_of(call.context(), call.stream()));
}

void end_guarded_context(Call& call, uint64_t context) {
  if (call.tracker().forked_after_use) return;
  imports().end_context(context);
  if (call.guarded()) call.guarded()->fence().end_context(context);
}

}  // namespace rollcage::intercept::driver
