#include "intercept/driver/copies.hpp"

#include "intercept/driver/allocations.hpp"
#include "intercept/driver/captures.hpp"
#include "intercept/driver/devices.hpp"

namespace rollcage::intercept::driver {
namespace {

using formats::multiply_add;
using rules::RegionUse;
using support::Access;
using Space = Side::Space;

Verdict check_registered(const RegionUse& use, const tracker::Block& block) {
  const uint64_t size = std::min(use.region.extent(), block.end() - use.region.address);
  const auto changed = find_replaced(block, use.region.address, size);
  return changed ? Verdict(rules::replaced_registration(use, *changed, block)) : std::nullopt;
}

// A small pinned block is part of a larger mapping that the driver keeps, so it stays writable when it is
// freed.
bool is_kept_by_driver(const tracker::Block& freed, uint64_t address) {
  return freed.inode != 0 &&
         support::query_mapping(address).value_or(support::Mapping{}).inode == freed.inode;
}

// For a range that is neither pinned nor registered, and is in a file or not all there.
[[gnu::cold]] Verdict check_doubtful_range(ThreadState& thread, const RegionUse& use, support::Reach reach,
                                           std::optional<tracker::Block> block) {
  const uint64_t address = use.region.address;
  if (block && block->memory != tracker::Memory::pinned) block.reset();
  if (reach.in_file && !thread.is_live_device_memory(address)) {
    if (reach.whole() && block && is_kept_by_driver(*block, address) && is_unknown_to_driver(address))
      return rules::ended_block(use.call, address, *block);
    reach = support::within_files(address, reach);
  }
  // The driver takes device memory for host memory too, whatever the call's name says.
  if (reach.whole() || !is_unknown_to_driver(address)) return std::nullopt;
  const auto obstacle = rules::find_obstacle(use.region, use.access, reach);
  if (!obstacle) return std::nullopt;
  if (!block) block = thread.process.tracker.device.find(address);
  if (block && block->ended && obstacle->address == address)
    return rules::ended_block(use.call, address, *block);
  return rules::unreachable_host_range(use, *obstacle);
}

Verdict explain_side(Call& call, const Side& side, Access access) {
  const RegionUse use{call.name(), side.region, access};
  if (side.space == Space::array || side.region.extent() == 0) return std::nullopt;
  for (const tracker::Blocks* blocks : {&call.tracker().device, &call.tracker().host}) {
    if (Verdict verdict = rules::check_overrun(use, *blocks)) return verdict;
  }
  if (side.space != Space::device || !is_unknown_to_driver(side.region.address)) return std::nullopt;
  const auto block = call.tracker().device.find(side.region.address);
  if (block && block->ended && !support::readable(reinterpret_cast<const void*>(side.region.address), 1)) {
    return rules::ended_block(call.name(), side.region.address, *block);
  }
  return block && !block->ended ? std::nullopt : Verdict(rules::not_device_memory(use));
}

bool is_pageable(Call& call, const Side& side) {
  if (!side.may_be_on_host()) return false;
  const auto pinned = call.tracker().host.find(side.region.address);
  return (!pinned || pinned->ended) && !call.thread().is_live_device_memory(side.region.address);
}

struct Place {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  uint64_t x;
  uint64_t y;
  uint64_t pitch;
  uint64_t z = 0;
  uint64_t slice_rows = 0;
};

Side side_at(const Place& place, uint64_t width, uint64_t rows, uint64_t slices) {
  const Space space = place.type == CU_MEMORYTYPE_HOST      ? Space::host
                      : place.type == CU_MEMORYTYPE_DEVICE  ? Space::device
                      : place.type == CU_MEMORYTYPE_UNIFIED ? Space::unified
                                                            : Space::array;
  // The driver takes 0 for "as wide" and "as high as the copy".
  const uint64_t pitch = place.pitch ? place.pitch : width;
  const uint64_t slice_pitch = multiply_add(pitch, place.slice_rows ? place.slice_rows : rows, 0);
  const uint64_t start = multiply_add(1, space == Space::host ? word(place.host) : place.device, place.x);
  return {space,
          {multiply_add(place.z, slice_pitch, multiply_add(place.y, pitch, start)), width, rows, pitch,
           slices, slice_pitch}};
}

}  // namespace

Verdict check_cpu_access(ThreadState& thread, const char* call, const Side& side, Access access) {
  const uint64_t address = side.region.address;
  const uint64_t extent = side.region.extent();
  if (extent == 0 || (side.space == Space::unified && thread.is_live_device_memory(address)))
    return std::nullopt;
  const auto block = thread.process.tracker.host.find(address);
  if (block && !block->ended) {
    if (block->memory == tracker::Memory::pinned) return std::nullopt;
    return check_registered({call, side.region, access}, *block);
  }
  if (!block && access == Access::read && support::is_short_and_readable(address, extent))
    return std::nullopt;
  const support::Reach reach = support::reach(address, extent, access);
  if (reach.whole() && !reach.in_file) [[likely]]
    return std::nullopt;
  return check_doubtful_range(thread, {call, side.region, access}, reach, block);
}

void Transfers::check(Call& call) {
  if (call.stream() == 0) call.set_stream(0);
  count_ = prepare(call);
  // A synchronous copy waits for earlier work, and so does any copy into pageable memory.
  const bool examine_results = ProcessState::get().faults_can_hide;
  const std::string_view name = call.name();
  delivers_results_ = examine_results && name.starts_with("cuMemcpy") && !name.ends_with("Async");
  // A captured copy touches nothing until its graph runs.
  for (size_t index = 0; index < count_ && !call.is_captured(); ++index) {
    const Transfer transfer = at(index);
    delivers_results_ |= examine_results && is_pageable(call, transfer.target);
    for (const Access access : {Access::write, Access::read}) {
      const Side& side = access == Access::write ? transfer.target : transfer.source;
      if (!side.may_be_on_host()) continue;
      Verdict verdict = check_cpu_access(call.thread(), call.name(), side, access);
      if (verdict && (may_be_captured(call) || !call.object(std::move(*verdict)))) return;
    }
  }
}

Verdict Transfers::explain(Call& call) {
  for (size_t index = 0; index < count_ && call.result() == CUDA_ERROR_INVALID_VALUE; ++index) {
    const Transfer transfer = at(index);
    if (Verdict verdict = explain_side(call, transfer.target, Access::write)) return verdict;
    if (Verdict verdict = explain_side(call, transfer.source, Access::read)) return verdict;
  }
  return std::nullopt;
}

template <class Description>
size_t DescribedCopy<Description>::prepare(Call& call) {
  if (!call.check_readable(description_, sizeof *description_, "pCopy")) return 0;
  if constexpr (std::is_same_v<Description, CUDA_MEMCPY3D_PEER>) {
    if (!call.check_handle(Kind::context, word(description_->srcContext), "srcContext") ||
        !call.check_handle(Kind::context, word(description_->dstContext), "dstContext")) {
      return 0;
    }
  }
  return 1;
}

template <class Description>
Transfer DescribedCopy<Description>::at(size_t /*index*/) const {
  const Description& copy = *description_;
  Place target{copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstXInBytes, copy.dstY, copy.dstPitch};
  Place source{copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcXInBytes, copy.srcY, copy.srcPitch};
  uint64_t slices = 1;
  if constexpr (!std::is_same_v<Description, CUDA_MEMCPY2D>) {
    slices = copy.Depth;
    target.z = copy.dstZ;
    target.slice_rows = copy.dstHeight;
    source.z = copy.srcZ;
    source.slice_rows = copy.srcHeight;
  }
  return {side_at(target, copy.WidthInBytes, copy.Height, slices),
          side_at(source, copy.WidthInBytes, copy.Height, slices)};
}

template class DescribedCopy<CUDA_MEMCPY2D>;
template class DescribedCopy<CUDA_MEMCPY3D>;
template class DescribedCopy<CUDA_MEMCPY3D_PEER>;

size_t BatchCopy::prepare(Call& call) {
  const uint64_t size = multiply_add(length_, sizeof(CUdeviceptr), 0);
  const bool readable = length_ > 0 && call.check_readable(targets_, size, "dsts") &&
                        call.check_readable(sources_, size, "srcs") &&
                        call.check_readable(sizes_, size, "sizes");
  return readable ? length_ : 0;
}

size_t BatchCopy3D::prepare(Call& call) {
  return length_ > 0 &&
                 call.check_readable(operations_, multiply_add(length_, sizeof *operations_, 0), "opList")
             ? length_
             : 0;
}

Transfer BatchCopy3D::at(size_t index) const {
  const CUDA_MEMCPY3D_BATCH_OP& operation = operations_[index];
  const auto side_of = [&](const CUmemcpy3DOperand& operand, const CUmemcpy3DOperand& other) {
    if (operand.type != CU_MEMCPY_OPERAND_TYPE_POINTER) return Side{};
    const auto& pointer = operand.op.ptr;
    const CUextent3D& extent = operation.extent;
    // Beside an array, lengths are in its elements, and only this much is certain.
    if (other.type != CU_MEMCPY_OPERAND_TYPE_POINTER) return unified(pointer.ptr, extent.width);
    return side_at(
        {CU_MEMORYTYPE_UNIFIED, nullptr, pointer.ptr, 0, 0, pointer.rowLength, 0, pointer.layerHeight},
        extent.width, extent.height, extent.depth);
  };
  return {side_of(operation.dst, operation.src), side_of(operation.src, operation.dst)};
}

}  // namespace rollcage::intercept::driver
