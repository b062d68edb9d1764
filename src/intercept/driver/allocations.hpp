#pragma once

#include "intercept/driver/call.hpp"

// Handlers for the making and ending of memory.
namespace rollcage::intercept::driver {

// An address in the given part of a registered block that is no longer the memory that was registered.
std::optional<uint64_t> find_replaced(const tracker::Block& block, uint64_t address, uint64_t size);

void add_pooled(ThreadState& thread, const tracker::Moment& moment, uint64_t address, uint64_t size);

class Allocate : public Handler {
 public:
  Allocate(tracker::Memory memory, const CUdeviceptr* address, uint64_t size)
      : memory_(memory), address_(address), size_(size) {}
  void update(Call& call) override;

 protected:
  tracker::Memory memory_;
  const CUdeviceptr* address_;
  uint64_t size_;
};

class AllocatePitched : public Allocate {
 public:
  AllocatePitched(const CUdeviceptr* address, const size_t* pitch, uint64_t rows)
      : Allocate(tracker::Memory::pitched, address, rows), pitch_(pitch) {}
  void update(Call& call) override;

 private:
  const size_t* pitch_;
};

// Memory of another process or API, whose size only the driver knows.
class Import : public Allocate {
 public:
  explicit Import(const CUdeviceptr* address) : Allocate(tracker::Memory::imported, address, 0) {}
  void update(Call& call) override;
};

// Addresses for cuMemMap.
class Reserve : public Handler {
 public:
  Reserve(const CUdeviceptr* address, uint64_t size) : address_(address), size_(size) {}
  void update(Call& call) override;

 private:
  const CUdeviceptr* address_;
  uint64_t size_;
};

class FreeReservation : public Handler {
 public:
  FreeReservation(CUdeviceptr address, uint64_t size) : address_(address), size_(size) {}
  void update(Call& call) override;

 private:
  uint64_t address_;
  uint64_t size_;
};

// One of the answers is a handle.
class GetPointerAttributes : public Handler {
 public:
  GetPointerAttributes(unsigned count, const CUpointer_attribute* attributes, void* const* values)
      : count_(count), attributes_(attributes), values_(values) {}
  void update(Call& call) override;

 private:
  unsigned count_;
  const CUpointer_attribute* attributes_;
  void* const* values_;
};

class Free : public Handler {
 public:
  explicit Free(CUdeviceptr address, uint64_t size = 1) : address_(address), size_(size) {}
  void check(Call& call) override;
  void update(Call& call) override;
  Verdict explain(Call& call) override;

 protected:
  uint64_t address_;
  uint64_t size_;
  tracker::Blocks::Sighting seen_;
};

// A handle can be opened several times, and the memory goes with the last close.
class CloseImport : public Free {
 public:
  using Free::Free;
  void update(Call& call) override;
};

class AllocatePinned : public Handler {
 public:
  AllocatePinned(void* const* address, uint64_t size) : address_(address), size_(size) {}
  void update(Call& call) override;

 private:
  void* const* address_;
  uint64_t size_;
};

class FreePinned : public Free {
 public:
  explicit FreePinned(const void* address) : Free(word(address)) {}
  void check(Call& /*call*/) override {}
  void update(Call& call) override;
};

class Register : public Handler {
 public:
  Register(const void* address, uint64_t size, unsigned flags)
      : address_(word(address)), size_(size), flags_(flags) {}
  void update(Call& call) override;

 private:
  uint64_t address_;
  uint64_t size_;
  unsigned flags_;
};

class Unregister : public Handler {
 public:
  explicit Unregister(const void* address) : address_(word(address)) {}
  // The range is forgotten first: once the driver has let go, another thread may register the range again.
  void check(Call& call) override;
  void update(Call& call) override;

 private:
  uint64_t address_;
};

}  // namespace rollcage::intercept::driver
