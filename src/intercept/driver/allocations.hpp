#pragma once

#include "intercept/driver/call.hpp"

// Handlers for the making and ending of memory.
namespace rollcage::intercept::driver {

// `pool` is 0 for the current one of the stream's device.
void add_pooled(ThreadState& thread, const tracker::Moment& moment, uint64_t address, uint64_t size,
                uint64_t stream, uint64_t pool);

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

class AllocatePooled : public Handler {
 public:
  AllocatePooled(const CUdeviceptr* address, uint64_t size, CUmemoryPool pool = nullptr)
      : address_(address), size_(size), pool_(word(pool)) {}
  void update(Call& call) override;

 private:
  const CUdeviceptr* address_;
  uint64_t size_;
  uint64_t pool_;
};

class CreatePool : public Handler {
 public:
  CreatePool(const CUmemoryPool* pool, const CUmemPoolProps* properties)
      : pool_(pool), properties_(properties) {}
  void update(Call& call) override;

 private:
  const CUmemoryPool* pool_;
  const CUmemPoolProps* properties_;
};

// cuMemCreate: memory that has no address until it is mapped.
class CreatePhysical : public Handler {
 public:
  CreatePhysical(const CUmemGenericAllocationHandle* handle, uint64_t size,
                 const CUmemAllocationProp* properties)
      : handle_(handle), size_(size), properties_(properties) {}
  void update(Call& call) override;

 private:
  const CUmemGenericAllocationHandle* handle_;
  uint64_t size_;
  const CUmemAllocationProp* properties_;
};

// Takes or drops a reference to it.
class CountPhysical : public Handler {
 public:
  CountPhysical(const CUmemGenericAllocationHandle* handle, int change) : handle_(handle), change_(change) {}
  void update(Call& call) override;

 private:
  const CUmemGenericAllocationHandle* handle_;
  int change_;
};

class Map : public Handler {
 public:
  Map(CUdeviceptr address, uint64_t size, CUmemGenericAllocationHandle handle)
      : address_(address), size_(size), handle_(handle) {}
  void update(Call& call) override;

 private:
  uint64_t address_;
  uint64_t size_;
  uint64_t handle_;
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
  void record(Call& call) override;
  void update(Call& call) override;
  Verdict explain(const CallFacts& call, const World& world) const override;

 protected:
  uint64_t address_;
  uint64_t size_;
  tracker::Blocks::LiveBlock seen_;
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
  void record(Call& /*call*/) override {}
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
  std::optional<CUresult> forward(Call& call) override;
  void update(Call& call) override;

 private:
  uint64_t address_;
};

}  // namespace rollcage::intercept::driver
