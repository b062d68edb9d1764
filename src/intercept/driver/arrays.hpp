#pragma once

#include "intercept/driver/objects.hpp"

// Handlers for arrays, for the textures and surfaces that are made of them, and for tensor maps.
namespace rollcage::intercept::driver {

// A level of a mipmapped array, or a plane of an array, which ends with it.
class GetPart : public Handler {
 public:
  GetPart(const CUarray* part, const void* whole) : part_(part), whole_(word(whole)) {}
  void update(Call& call) override;

 private:
  const CUarray* part_;
  uint64_t whole_;
};

// The driver lets a part of an array be destroyed, and does nothing.
class DestroyArray : public Destroy {
 public:
  using Destroy::Destroy;
  void update(Call& call) override;
};

// A texture or a surface.
class CreateView : public Create {
 public:
  CreateView(Kind kind, const void* view, const CUDA_RESOURCE_DESC* resource)
      : Create({kind, view}), resource_(resource) {}
  void check(Check& check) const override;

 private:
  const CUDA_RESOURCE_DESC* resource_;
};

class DestroyView : public Destroy {
 public:
  using Destroy::Destroy;
  void check(Check& check) const override;
  void update(Call& call) override;
};

class MapArrays : public Handler {
 public:
  MapArrays(const CUarrayMapInfo* mappings, unsigned count) : mappings_(mappings, mappings ? count : 0) {}
  void check(Check& check) const override;
  void update(Call& call) override;

 private:
  std::span<const CUarrayMapInfo> mappings_;
};

class MakeTensorMap : public Handler {
 public:
  explicit MakeTensorMap(const void* address, unsigned rank = 0, const cuuint64_t* lengths = nullptr,
                         const cuuint64_t* strides = nullptr)
      : address_(word(address)), rank_(rank), lengths_(lengths), strides_(strides) {}
  void check(Check& check) const override;
  void update(Call& call) override { call.tracker().tensor_maps.add(address_, call.record().site); }

 private:
  uint64_t address_;
  unsigned rank_;
  const cuuint64_t* lengths_;
  const cuuint64_t* strides_;
};

}  // namespace rollcage::intercept::driver
