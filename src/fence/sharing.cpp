#include "fence/sharing.hpp"

#include <poll.h>
#include <unistd.h>

#include <bit>

#include "cuda/queries.hpp"
#include "fence/pages.hpp"
#include "support/descriptor_passing.hpp"
#include "support/guest.hpp"

namespace rollcage::fence {
namespace {

struct Handle {
  static constexpr uint32_t kMagic = 0x3165'6763;

  uint32_t magic = kMagic;
  char socket[36] = {};
  uint64_t base = 0;
  uint64_t size = 0;
  uint64_t made = 0;  // the tick, which tells it from later arrays at that address
};

// It has an unmapped page on either side too.
struct Range {
  Range(uint64_t base, uint64_t size) : start(base / kPage * kPage), bytes(formats::align_up(size, kPage)) {}

  uint64_t start;
  uint64_t bytes;
};

void unmap(const Imports::Import& import) {
  const Range range(import.base, import.size);
  cuda::real.cuMemUnmap(range.start, range.bytes);
  cuda::real.cuMemAddressFree(range.start - kPage, range.bytes + 2 * kPage);
}

support::Descriptor fetch_pages(const Handle& handle) {
  constexpr int kPatienceMilliseconds = 60'000;
  const std::string_view socket(handle.socket, strnlen(handle.socket, sizeof handle.socket));
  const support::Descriptor connection = support::send_request_to(
      socket, support::Request::pages, {reinterpret_cast<const char*>(&handle), sizeof handle});
  std::vector<support::Descriptor> descriptors;
  support::await_packet(connection, kPatienceMilliseconds, descriptors);
  return descriptors.empty() ? support::Descriptor() : std::move(descriptors[0]);
}

}  // namespace

CUresult Exports::make_handle(const Ledger::Found& array, CUipcMemHandle& handle) {
  const std::lock_guard lock(mutex_);
  if (!listener_.socket) {
    auto listener = support::listen_for_requests();
    if (listener) listener_ = std::move(*listener);
    if (!listener || !support::start_thread([this] { serve(); })) {
      listener_ = {};
      return CUDA_ERROR_OPERATING_SYSTEM;
    }
  }
  Handle ours{.base = array.base, .size = array.size, .made = array.moment.tick};
  listener_.name.copy(ours.socket, sizeof ours.socket);
  handle = std::bit_cast<CUipcMemHandle>(ours);
  return CUDA_SUCCESS;
}

void Exports::serve() const {
  // The program may close all descriptors.
  for (pollfd waiting{listener_.socket.get(), POLLIN};
       poll(&waiting, 1, -1) < 0 || waiting.revents == POLLIN;) {
    const auto request = support::accept_request(listener_);
    Handle handle;
    if (!request || request->bytes.size() != sizeof handle) continue;
    request->bytes.copy(reinterpret_cast<char*>(&handle), sizeof handle);
    const auto array = ledger_.find(handle.base);
    int pages = -1;
    if (!array || array->moment.tick != handle.made ||
        cuda::real.cuMemExportToShareableHandle(&pages, array->physical,
                                                CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0) != CUDA_SUCCESS)
      continue;
    support::send_with_descriptors(request->connection.get(), "+", 1, {&pages, 1});
    close(pages);
  }
}

bool Imports::is_ours(const CUipcMemHandle& handle) {
  const auto ours = std::bit_cast<Handle>(handle);
  return ours.magic == Handle::kMagic &&
         std::string_view(ours.socket, sizeof ours.socket).starts_with("rollcage-");
}

CUresult Imports::open(const CUipcMemHandle& handle, std::span<const int> devices, CUdeviceptr& address) {
  const uint64_t context = cuda::Query::current_context();
  const std::string key = std::string(handle.reserved, sizeof handle.reserved) + std::to_string(context);
  const std::lock_guard lock(mutex_);
  if (const auto known = imports_.find(key); known != imports_.end()) {
    ++known->second.references;
    address = known->second.base;
    return CUDA_SUCCESS;
  }
  const auto ours = std::bit_cast<Handle>(handle);
  // As the driver answers for a handle of the process's own.
  if (std::string_view(ours.socket, sizeof ours.socket)
          .starts_with("rollcage-" + std::to_string(getpid()) + "-"))
    return CUDA_ERROR_INVALID_CONTEXT;
  const support::Descriptor pages = fetch_pages(ours);
  if (!pages) return CUDA_ERROR_INVALID_HANDLE;
  CUmemGenericAllocationHandle physical = 0;
  if (const CUresult failure =
          cuda::real.cuMemImportFromShareableHandle(&physical, reinterpret_cast<void*>(intptr_t{pages.get()}),
                                                    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR))
    return failure;
  const Range range(ours.base, ours.size);
  CUdeviceptr reserved = 0;
  CUresult result = cuda::real.cuMemAddressReserve(&reserved, range.bytes + 2 * kPage, kPage, 0, 0);
  if (result == CUDA_SUCCESS) result = map_pages(reserved + kPage, range.bytes, physical, devices.first(1));
  cuda::real.cuMemRelease(physical);  // the mapping keeps it
  if (result != CUDA_SUCCESS) {
    if (reserved) cuda::real.cuMemAddressFree(reserved, range.bytes + 2 * kPage);
    return result;
  }
  // Those that cannot reach it refuse.
  for (const int& device : devices.subspan(1)) grant_pages(reserved + kPage, range.bytes, {&device, 1});
  address = reserved + kPage + (ours.base - range.start);
  imports_[key] = {address, ours.size, context, devices[0], 1};
  return CUDA_SUCCESS;
}

bool Imports::close(uint64_t base) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(imports_, base, [](const auto& entry) { return entry.second.base; });
  if (found == imports_.end()) return false;
  if (--found->second.references > 0) return true;
  // The driver's own close waits for the kernels that use it.
  if (const cuda::InContext its(found->second.context); its) cuda::real.cuCtxSynchronize();
  unmap(found->second);
  imports_.erase(found);
  return true;
}

std::optional<Imports::Import> Imports::find(uint64_t address) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, import] : imports_) {
    if (address - import.base < import.size) return import;
  }
  return std::nullopt;
}

void Imports::end_context(uint64_t context) {
  const std::lock_guard lock(mutex_);
  std::erase_if(imports_, [&](const auto& entry) {
    if (entry.second.context == context) unmap(entry.second);
    return entry.second.context == context;
  });
}

}  // namespace rollcage::fence
