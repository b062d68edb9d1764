#include "intercept/driver/arrays.hpp"

#include "intercept/driver/allocations.hpp"
#include "rules/arguments.hpp"
#include "rules/handles.hpp"

namespace rollcage::intercept::driver {
namespace {

bool check_resource(Check& check, CUresourcetype type, const void* handle) {
  if (type == CU_RESOURCE_TYPE_ARRAY) return rules::check_handle(check, Kind::array, handle, "hArray");
  return type != CU_RESOURCE_TYPE_MIPMAPPED_ARRAY ||
         rules::check_handle(check, Kind::mipmapped_array, handle, "hMipmappedArray");
}

}  // namespace

void GetPart::update(Call& call) {
  if (word(*part_) != whole_ && !is_part_of(call, word(*part_), whole_))
    call.add_unowned(Kind::array, word(*part_), whole_);
}

void DestroyArray::update(Call& call) {
  const auto* live = call.thread().find_live(kind_, handle_);
  if (live && live->parent == 0) Destroy::update(call);
}

void DestroyView::check(Check& check) const {
  rules::check_second_destroy(check, kind_, handle_);
}

// Each context counts from 1.
void DestroyView::update(Call& call) {
  if (call.thread().context_of(kind_, handle_) == current_owner(call).context) Destroy::update(call);
}

void CreateView::check(Check& check) const {
  if (resource_ && check.can_read(resource_, sizeof *resource_))
    check_resource(check, resource_->resType, resource_->res.array.hArray);
}

void MapArrays::check(Check& check) const {
  if (mappings_.empty() || !check.can_read(mappings_.data(), mappings_.size_bytes())) return;
  for (const CUarrayMapInfo& mapping : mappings_) {
    if (!check_resource(check, mapping.resourceType, mapping.resource.array)) return;
    if (mapping.memOperationType == CU_MEM_OPERATION_TYPE_MAP &&
        !rules::check_handle(check, Kind::physical_memory, mapping.memHandle.memHandle, "memHandle")) {
      return;
    }
  }
}

void MapArrays::update(Call& call) {
  for (const CUarrayMapInfo& mapping : mappings_) {
    if (mapping.memOperationType == CU_MEM_OPERATION_TYPE_MAP)
      retain_physical(call, mapping.memHandle.memHandle);
  }
}

void MakeTensorMap::check(Check& check) const {
  // Up to the first byte of its last row.
  uint64_t extent = 1;
  const bool known = check.world.strict && rank_ > 1 && lengths_ && strides_ &&
                     check.can_read(lengths_, rank_ * sizeof *lengths_) &&
                     check.can_read(strides_, (rank_ - 1) * sizeof *strides_);
  for (unsigned axis = 1; known && axis < rank_; ++axis)
    extent = formats::multiply_add(lengths_[axis] - 1, strides_[axis - 1], extent);
  rules::check_tensor_map(check, address_, extent);
}

}  // namespace rollcage::intercept::driver
