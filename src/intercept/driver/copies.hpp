#pragma once

#include "formats/bytes.hpp"
#include "intercept/driver/call.hpp"
#include "rules/memory.hpp"

// Handlers for copies and sets, each of which comes down to pairs of Sides.
namespace rollcage::intercept::driver {

struct Side {
  enum class Space { array, host, device, unified };

  Space space = Space::array;
  rules::Region region;

  bool may_be_on_host() const { return space == Space::host || space == Space::unified; }
};

inline Side host(const void* address, uint64_t size) {
  return {Side::Space::host, {word(address), size}};
}
inline Side device(CUdeviceptr address, uint64_t size) {
  return {Side::Space::device, {address, size}};
}
inline Side unified(CUdeviceptr address, uint64_t size) {
  return {Side::Space::unified, {address, size}};
}

// For a side that may be on the host.
Verdict check_cpu_access(ThreadState& thread, const char* call, const Side& side, support::Access access);

struct Transfer {
  Side target;
  Side source;
};

// The driver checks device memory safely, so before the call only what the CPU would touch is examined.
class Transfers : public Handler {
 public:
  void check(Call& call) override;
  Verdict explain(Call& call) override;
  bool delivers_results() const override { return delivers_results_; }

 protected:
  // How many there are; 0 if their description cannot be read.
  virtual size_t prepare(Call& call) = 0;
  virtual Transfer at(size_t index) const = 0;

 private:
  size_t count_ = 0;
  bool delivers_results_ = false;
};

class Copy : public Transfers {
 public:
  Copy(const Side& target, const Side& source) : transfer_{target, source} {}

 private:
  size_t prepare(Call& /*call*/) override { return 1; }
  Transfer at(size_t /*index*/) const override { return transfer_; }

  Transfer transfer_;
};

class Set : public Copy {
 public:
  Set(CUdeviceptr address, uint64_t element_size, uint64_t width, uint64_t rows = 1, uint64_t pitch = 0)
      : Copy({Side::Space::device, {address, formats::multiply_add(element_size, width, 0), rows, pitch}},
             {}) {}
};

// For CUDA_MEMCPY2D, CUDA_MEMCPY3D and CUDA_MEMCPY3D_PEER.
template <class Description>
class DescribedCopy : public Transfers {
 public:
  explicit DescribedCopy(const Description* description) : description_(description) {}

 private:
  size_t prepare(Call& call) override;
  Transfer at(size_t index) const override;

  const Description* description_;
};

class BatchCopy : public Transfers {
 public:
  BatchCopy(const CUdeviceptr* targets, const CUdeviceptr* sources, const size_t* sizes, size_t count)
      : targets_(targets), sources_(sources), sizes_(sizes), length_(count) {}

 private:
  size_t prepare(Call& call) override;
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
  size_t prepare(Call& call) override;
  Transfer at(size_t index) const override;

  const CUDA_MEMCPY3D_BATCH_OP* operations_;
  size_t length_;
};

}  // namespace rollcage::intercept::driver
