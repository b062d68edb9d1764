// Arrays, which hold nothing, and what is made of them.

#include <cstring>
#include <set>

#include "double/double.hpp"

struct CUmipmappedArray_st : cuda_double::Owned {
  CUarray_st level{{}, this};
};

using namespace cuda_double;

namespace {

auto& textures = *new std::set<std::pair<CUcontext, CUtexObject>>;

}  // namespace

CUresult cuArray3DCreate(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* /*shape*/) {
  ENTER(usable());
  *array = new CUarray_st{owned_by_current()};
  return CUDA_SUCCESS;
}

CUresult cuArrayDestroy(CUarray array) {
  return array->whole ? initialized() : destroy(array);
}

CUresult cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR* shape, CUarray array) {
  crash_unless_alive(array->whole ? static_cast<const Owned*>(array->whole) : array);
  *shape = {};
  return initialized();
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray* array, const CUDA_ARRAY3D_DESCRIPTOR* /*shape*/,
                                unsigned /*levels*/) {
  ENTER(usable());
  *array = new CUmipmappedArray_st{owned_by_current()};
  return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayGetLevel(CUarray* level, CUmipmappedArray array, unsigned /*number*/) {
  crash_unless_alive(array);
  *level = &array->level;
  return initialized();
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) {
  return destroy(array);
}

CUresult cuTexObjectCreate(CUtexObject* texture, const CUDA_RESOURCE_DESC* resource,
                           const CUDA_TEXTURE_DESC* /*sampling*/, const CUDA_RESOURCE_VIEW_DESC* /*view*/) {
  ENTER(usable());
  static auto& counts = *new std::map<CUcontext, CUtexObject>;
  crash_unless_alive(resource->res.array.hArray);
  textures.emplace(context_stack.back(), *texture = ++counts[context_stack.back()]);
  return CUDA_SUCCESS;
}

CUresult cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC* /*resource*/, CUtexObject texture) {
  ENTER(usable());
  return textures.contains({context_stack.back(), texture}) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuTexObjectDestroy(CUtexObject texture) {
  ENTER(usable());
  textures.erase({context_stack.back(), texture});
  return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType /*type*/, cuuint32_t /*rank*/,
                                void* address, const cuuint64_t* /*lengths*/, const cuuint64_t* /*strides*/,
                                const cuuint32_t* /*box*/, const cuuint32_t* /*steps*/,
                                CUtensorMapInterleave /*interleave*/, CUtensorMapSwizzle /*swizzle*/,
                                CUtensorMapL2promotion /*promotion*/, CUtensorMapFloatOOBfill /*fill*/) {
  std::memcpy(map, static_cast<const void*>(&address), sizeof address);
  return usable();
}
