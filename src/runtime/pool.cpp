#include "rollcage/stream.hpp"
#include "rules/evidence.hpp"
#include "runtime/access.hpp"
#include "runtime/block.hpp"

namespace rollcage::runtime {
namespace detail {
namespace {

[[noreturn]] void fail_allocation(CUresult result, std::string_view call, size_t size) {
  fail(call_failed(result, call).add("asked for", rules::bytes(size)), result);
}

}  // namespace

struct PoolState {
  explicit PoolState(std::shared_ptr<ContextState> owner) : context(std::move(owner)) {
    const Current current(*context);
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = context->device;
    check(driver.cuMemPoolCreate(&handle, &properties), "cuMemPoolCreate");
    // By default the driver would empty the pool at every wait.
    cuuint64_t everything = ~cuuint64_t{0};
    driver.cuMemPoolSetAttribute(handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &everything);
  }
  PoolState(const PoolState&) = delete;
  // The driver keeps the pool until the frees that are queued have run.
  ~PoolState() {
    release_in(*context, [&] { driver.cuMemPoolDestroy(handle); });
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
  if (const CUresult result = driver.cuMemAllocFromPoolAsync(&address, size, from, home_->handle))
    fail_allocation(result, "cuMemAllocFromPoolAsync", size);
}

Block::Block(std::shared_ptr<ContextState> owner, size_t bytes)
    : context(*owner), size(bytes), owner_(std::move(owner)) {
  const Current current(context);
  context.collect();
  void* memory = nullptr;
  if (const CUresult result = size ? driver.cuMemAllocHost(&memory, size) : CUDA_SUCCESS)
    fail_allocation(result, "cuMemAllocHost", size);
  address = reinterpret_cast<CUdeviceptr>(memory);
}

Block::~Block() {
  if (address == 0) return;
  if (!pinned() && !users_.any()) {
    const auto free_at_home = [&] { driver.cuMemFreeAsync(address, home_->handle); };
    release_in(context, free_at_home, Need::stream);
    return;
  }
  release_in(context, [&] {
    users_.hand_over(context.janitor);
    if (pinned()) {
      context.retire([memory = reinterpret_cast<void*>(address)] { driver.cuMemFreeHost(memory); });
    } else {
      order_after(context.janitor, home_->handle);
      driver.cuMemFreeAsync(address, context.janitor);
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
  detail::check(detail::driver.cuMemPoolGetAttribute(state_->handle, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used),
                "cuMemPoolGetAttribute");
  return used;
}

void Pool::trim(size_t keep) const {
  const detail::Current current(*state_->context);
  // The driver gives back only what it has been seen to be finished with.
  detail::driver.cuStreamQuery(state_->context->janitor);
  detail::check(detail::driver.cuMemPoolTrimTo(state_->handle, keep), "cuMemPoolTrimTo");
}

}  // namespace rollcage::runtime
