#include <map>

#include "rollcage/stream.hpp"
#include "runtime/access.hpp"
#include "runtime/block.hpp"
#include "support/guest.hpp"
#include "support/text.hpp"

namespace rollcage::runtime {
namespace detail {
namespace {

[[noreturn]] void fail_allocation(CUresult result, std::string_view call, size_t size) {
  fail(call_failed(result, call).add("asked for", support::exact_size(size)), result);
}

// Pools are emptied and used again, never destroyed. Driver 580 can crash in a later wait on a stream whose
// frees went to a pool that has since been destroyed, even if the stream was idle by then.
class SparePools {
 public:
  CUmemoryPool take(CUdevice device) {
    const std::lock_guard lock(mutex_);
    const auto spare = by_device_.extract(device);
    return spare ? spare.mapped() : nullptr;
  }
  void put(CUdevice device, CUmemoryPool pool) {
    const std::lock_guard lock(mutex_);
    by_device_.emplace(device, pool);
  }

 private:
  std::mutex mutex_;
  std::multimap<CUdevice, CUmemoryPool> by_device_;
};

// At each wait, the driver gives back what the pool holds beyond this.
void keep_at_most(CUmemoryPool pool, cuuint64_t bytes) {
  cuda::real.cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes);
}

}  // namespace

struct PoolState {
  explicit PoolState(std::shared_ptr<ContextState> owner) : context(std::move(owner)) {
    const Current current(*context);
    handle = support::forever<SparePools>().take(context->device);
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = context->device;
    if (!handle) check(cuda::real.cuMemPoolCreate(&handle, &properties), "cuMemPoolCreate");
    keep_at_most(handle, UINT64_MAX);
  }
  PoolState(const PoolState&) = delete;
  ~PoolState() {
    release_in(*context, [&] {
      keep_at_most(handle, 0);
      cuda::real.cuMemPoolTrimTo(handle, 0);
      support::forever<SparePools>().put(context->device, handle);
    });
  }

  const std::shared_ptr<ContextState> context;
  CUmemoryPool handle = nullptr;
};

Block::Block(std::shared_ptr<PoolState> pool, std::shared_ptr<StreamState> stream, size_t bytes)
    : context(*pool->context), size(bytes), owner_(std::move(pool)), home_(std::move(stream)) {
  const Current current(*home_->context, Need::stream);
  require_same_context("a pool", context, *home_->context);
  if (size == 0) return;
  CUmemoryPool from = static_cast<PoolState*>(owner_.get())->handle;
  if (const CUresult result = cuda::real.cuMemAllocFromPoolAsync(&address, size, from, home_->handle))
    fail_allocation(result, "cuMemAllocFromPoolAsync", size);
}

Block::Block(std::shared_ptr<ContextState> owner, size_t bytes)
    : context(*owner), size(bytes), owner_(std::move(owner)) {
  const Current current(context);
  context.collect();
  void* memory = nullptr;
  if (const CUresult result = size ? cuda::real.cuMemAllocHost_v2(&memory, size) : CUDA_SUCCESS)
    fail_allocation(result, "cuMemAllocHost", size);
  address = reinterpret_cast<CUdeviceptr>(memory);
}

Block::~Block() {
  if (home_) home_->gate.wait_for_launch();
  if (address == 0) return;
  if (!pinned() && !users_.any()) {
    const auto free_at_home = [&] { cuda::real.cuMemFreeAsync(address, home_->handle); };
    release_in(context, free_at_home, Need::stream);
    return;
  }
  release_in(context, [&] {
    users_.hand_over(context.janitor);
    if (pinned()) {
      context.retire([memory = reinterpret_cast<void*>(address)] { cuda::real.cuMemFreeHost(memory); });
    } else {
      order_after(context.janitor, home_->handle);
      cuda::real.cuMemFreeAsync(address, context.janitor);
    }
  });
}

void Block::use_away(const StreamState& stream) {
  require_same_context("a buffer", context, *stream.context);
  users_.add(context, stream.lane, stream.handle, home_ ? home_->handle : nullptr);
}

}  // namespace detail

Pool::Pool(const Context& context)
    : state_(std::make_shared<detail::PoolState>(detail::Access::state(context).shared())) {}

Buffer Pool::take(const Stream& stream, size_t count, size_t element_size) const {
  return detail::Access::make<Buffer>(std::make_shared<detail::Block>(
      state_.shared(), detail::Access::state(stream).shared(), detail::total_size(count, element_size)));
}

size_t Pool::bytes_in_use() const {
  const detail::Current current(*state_->context);
  cuuint64_t used = 0;
  detail::check(cuda::real.cuMemPoolGetAttribute(state_->handle, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used),
                "cuMemPoolGetAttribute");
  return used;
}

void Pool::trim(size_t keep) const {
  const detail::Current current(*state_->context);
  // The driver gives back only what it has been seen to be finished with.
  cuda::real.cuStreamQuery(state_->context->janitor);
  detail::check(cuda::real.cuMemPoolTrimTo(state_->handle, keep), "cuMemPoolTrimTo");
}

}  // namespace rollcage::runtime
