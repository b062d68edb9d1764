#pragma once

#include "formats/bytes.hpp"
#include "intercept/driver/call.hpp"
#include "rules/copies.hpp"

// Handlers for copies and sets, each of which comes down to pairs of Sides.
namespace rollcage::intercept::driver {

using rules::Side;
using rules::Transfer;

inline Side host(const void* address, uint64_t size) {
  return {Side::Space::host, {word(address), size}};
}
inline Side device(CUdeviceptr address, uint64_t size) {
  return {Side::Space::device, {address, size}};
}
inline Side unified(CUdeviceptr address, uint64_t size) {
  return {Side::Space::unified, {address, size}};
}

inline Side array(CUarray handle) {
  return {Side::Space::array, {word(handle)}};
}
inline Side set_side(CUdeviceptr address, uint64_t element_size, uint64_t width, uint64_t rows,
                     uint64_t pitch) {
  return {Side::Space::device, {address, formats::multiply_add(element_size, width, 0), rows, pitch}};
}

// For CUDA_MEMCPY2D, CUDA_MEMCPY3D and CUDA_MEMCPY3D_PEER.
template <class Description>
Transfer transfer_of(const Description& copy);

class Transfers : public Handler {
 public:
  void record(Call& call) override {
    if (call.stream() == 0) call.set_stream(0);
  }
  void check(Check& check) const override;
  std::optional<CUresult> forward(Call& call) override;
  void update(Call& call) override;
  Verdict explain(const CallFacts& call, const World& world) const override;
  bool delivered_results(const World& world) const override;

 protected:
  // Whether the description of the transfers can be read, and its handles are sound.
  virtual bool check_description(Check& /*check*/) const { return true; }
  virtual size_t count() const { return 1; }
  virtual Transfer at(size_t index) const = 0;
};

class Copy : public Transfers {
 public:
  Copy(const Side& target, const Side& source) : transfer_{target, source} {}
  std::optional<CUresult> forward(Call& call) override;

 private:
  Transfer at(size_t /*index*/) const override { return transfer_; }

  Transfer transfer_;
};

class Set : public Copy {
 public:
  Set(CUdeviceptr address, uint64_t element_size, uint64_t width, uint64_t rows = 1, uint64_t pitch = 0)
      : Copy(set_side(address, element_size, width, rows, pitch), {}) {}
};

template <class Description>
class DescribedCopy : public Transfers {
 public:
  explicit DescribedCopy(const Description* description) : description_(description) {}

 private:
  bool check_description(Check& check) const override;
  Transfer at(size_t /*index*/) const override { return transfer_of(*description_); }

  const Description* description_;
};

class BatchCopy : public Transfers {
 public:
  BatchCopy(const CUdeviceptr* targets, const CUdeviceptr* sources, const size_t* sizes, size_t count)
      : targets_(targets), sources_(sources), sizes_(sizes), length_(count) {}

 private:
  bool check_description(Check& check) const override;
  size_t count() const override { return length_; }
  Transfer at(size_t index) const override {
    return {unified(targets_[index], sizes_[index]), unified(sources_[index], sizes_[index])};
  }

  const CUdeviceptr* targets_;
  const CUdeviceptr* sources_;
  const size_t* sizes_;
  size_t length_;
};

class BatchCopy3D : public Transfers {
 public:
  BatchCopy3D(const CUDA_MEMCPY3D_BATCH_OP* operations, size_t count)
      : operations_(operations), length_(count) {}

 private:
  bool check_description(Check& check) const override;
  size_t count() const override { return length_; }
  Transfer at(size_t index) const override;

  const CUDA_MEMCPY3D_BATCH_OP* operations_;
  size_t length_;
};

}  // namespace rollcage::intercept::driver
