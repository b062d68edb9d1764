#include "intercept/driver/copies.hpp"

#include "fence/pages.hpp"
#include "intercept/driver/guarded_memory.hpp"
#include "intercept/driver/nodes.hpp"
#include "rules/handles.hpp"
#include "rules/pointers.hpp"

namespace rollcage::intercept::driver {
namespace {

using formats::multiply_add;
using rules::check_readable;
using Space = Side::Space;

struct Place {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  CUarray array;
  uint64_t x;
  uint64_t y;
  uint64_t pitch;
  uint64_t z = 0;
  uint64_t slice_rows = 0;
};

Side side_at(const Place& place, uint64_t width, uint64_t rows, uint64_t slices) {
  if (place.type == CU_MEMORYTYPE_ARRAY) return array(place.array);
  const Space space = place.type == CU_MEMORYTYPE_HOST      ? Space::host
                      : place.type == CU_MEMORYTYPE_DEVICE  ? Space::device
                      : place.type == CU_MEMORYTYPE_UNIFIED ? Space::unified
                                                            : Space::none;
  if (space == Space::none) return {};
  // The driver takes 0 for "as wide" and "as high as the copy".
  const uint64_t pitch = place.pitch ? place.pitch : width;
  const uint64_t slice_pitch = multiply_add(pitch, place.slice_rows ? place.slice_rows : rows, 0);
  const uint64_t start = multiply_add(1, space == Space::host ? word(place.host) : place.device, place.x);
  return {space,
          {multiply_add(place.z, slice_pitch, multiply_add(place.y, pitch, start)), width, rows, pitch,
           slices, slice_pitch}};
}

}  // namespace

void Transfers::check(Check& check) const {
  if (!check_description(check)) return;
  for (size_t index = 0; index < count(); ++index) {
    if (!rules::check_transfer(check, at(index))) return;
  }
}

std::optional<CUresult> Transfers::forward(Call& call) {
  GuardedMemory* memory = call.guarded();
  if (!memory || call.is_captured()) return std::nullopt;
  const CallFacts facts = call.facts();
  if (Check unreported(facts, call.thread().world); !check_description(unreported)) return std::nullopt;
  const fence::Stream stream = GuardedMemory::stream_of(call.context(), call.stream());
  for (size_t index = 0; index < count(); ++index) {
    const Transfer transfer = at(index);
    for (const Side& side : {transfer.target, transfer.source})
      memory->ledger().note_use(side.region.address, stream);
  }
  return std::nullopt;
}

// Between devices that cannot reach each other the driver needs both contexts, and guarded pages name none.
std::optional<CUresult> Copy::forward(Call& call) {
  if (!call.guarded()) return std::nullopt;
  Transfers::forward(call);
  const uint64_t to = transfer_.target.region.address;
  const uint64_t from = transfer_.source.region.address;
  if (!call.guarded()->covers(to) && !call.guarded()->covers(from)) return std::nullopt;
  const auto target = call.tracker().device.find(to);
  const auto source = call.tracker().device.find(from);
  if (!target || !source || std::min(target->device, source->device) < 0 ||
      fence::can_reach(source->device, target->device))
    return std::nullopt;
  const auto context_of = [&](const tracker::Block& block) {
    return reinterpret_cast<CUcontext>(
        block.context ? block.context : call.tracker().primary_contexts.at(block.device).load());
  };
  call.forward([&] {
    return real.cuMemcpyPeerAsync(to, context_of(*target), from, context_of(*source),
                                  transfer_.target.region.width,
                                  reinterpret_cast<CUstream>(call.drivers_stream()));
  });
  return call.result();
}

void Transfers::update(Call& call) {
  if (!call.is_captured()) return;
  for (size_t index = 0; index < count(); ++index) {
    const Transfer transfer = at(index);
    const bool is_set = transfer.source.space == Space::none;
    // The driver makes no node for nothing.
    if (transfer.target.region.extent() == 0 && transfer.target.space != Space::array) continue;
    NewNode(call, is_set ? Node::Type::set : Node::Type::copy, call.context()).transfer(transfer).capture();
  }
}

Verdict Transfers::explain(const CallFacts& call, const World& world) const {
  if (Check unreported(call, world); !check_description(unreported)) return std::nullopt;
  for (size_t index = 0; index < count(); ++index) {
    if (Verdict verdict = rules::explain_transfer(call, world, at(index))) return verdict;
  }
  return std::nullopt;
}

// Even an asynchronous copy into pageable memory waits for earlier work.
bool Transfers::delivered_results(const World& world) const {
  for (size_t index = 0; index < count(); ++index) {
    if (rules::is_pageable(at(index).target, world)) return true;
  }
  return false;
}

template <class Description>
bool DescribedCopy<Description>::check_description(Check& check) const {
  if (!check_readable(check, description_, sizeof *description_, "pCopy")) return false;
  if constexpr (std::is_same_v<Description, CUDA_MEMCPY3D_PEER>) {
    return rules::check_handle(check, Kind::context, description_->srcContext, "srcContext") &&
           rules::check_handle(check, Kind::context, description_->dstContext, "dstContext");
  }
  return true;
}

template <class Description>
Transfer transfer_of(const Description& copy) {
  Place target{copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstArray,
               copy.dstXInBytes,   copy.dstY,    copy.dstPitch};
  Place source{copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcArray,
               copy.srcXInBytes,   copy.srcY,    copy.srcPitch};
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

template Transfer transfer_of(const CUDA_MEMCPY2D&);
template Transfer transfer_of(const CUDA_MEMCPY3D&);
template Transfer transfer_of(const CUDA_MEMCPY3D_PEER&);
template class DescribedCopy<CUDA_MEMCPY2D>;
template class DescribedCopy<CUDA_MEMCPY3D>;
template class DescribedCopy<CUDA_MEMCPY3D_PEER>;

bool BatchCopy::check_description(Check& check) const {
  const uint64_t size = multiply_add(length_, sizeof(CUdeviceptr), 0);
  return length_ > 0 && check_readable(check, targets_, size, "dsts") &&
         check_readable(check, sources_, size, "srcs") && check_readable(check, sizes_, size, "sizes");
}

bool BatchCopy3D::check_description(Check& check) const {
  return length_ > 0 &&
         check_readable(check, operations_, multiply_add(length_, sizeof *operations_, 0), "opList");
}

Transfer BatchCopy3D::at(size_t index) const {
  const CUDA_MEMCPY3D_BATCH_OP& operation = operations_[index];
  const auto side_of = [&](const CUmemcpy3DOperand& operand, const CUmemcpy3DOperand& other) {
    if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY) return array(operand.op.array.array);
    if (operand.type != CU_MEMCPY_OPERAND_TYPE_POINTER) return Side{};
    const auto& pointer = operand.op.ptr;
    const CUextent3D& extent = operation.extent;
    // Beside an array, lengths are in its elements, and only this much is certain.
    if (other.type != CU_MEMCPY_OPERAND_TYPE_POINTER) return unified(pointer.ptr, extent.width);
    return side_at({CU_MEMORYTYPE_UNIFIED, nullptr, pointer.ptr, nullptr, 0, 0, pointer.rowLength, 0,
                    pointer.layerHeight},
                   extent.width, extent.height, extent.depth);
  };
  return {side_of(operation.dst, operation.src), side_of(operation.src, operation.dst)};
}

}  // namespace rollcage::intercept::driver
