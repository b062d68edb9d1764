#pragma once

#include "intercept/driver/call.hpp"

// Handlers for the making and ending of memory.
namespace rollcage::intercept::driver {

// `pool` is 0 for the current one of the stream's device.
void add_pooled(ThreadState& thread, const tracker::Moment& moment, uint64_t address, uint64_t size,
                uint64_t stream, uint64_t pool);

// Takes a reference to a physical allocation. A mapping is one. So is a use whose end we cannot see.
void retain_physical(Call& call, uint64_t handle);

// A reference that a call drops. It is looked up first, since the driver may then give its handle to another
// thread.
class PhysicalReference {
 public:
  PhysicalReference(Call& call, uint64_t handle)
      : handle_(handle),
        memory_(call.thread().note_of<tracker::PhysicalMemory>(Kind::physical_memory, handle)) {}
  void drop(Call& call) const;

 private:
  uint64_t handle_;
  std::shared_ptr<tracker::PhysicalMemory> memory_;
};

class Allocate : public Handler {
 public:
  Allocate(tracker::Memory memory, const CUdeviceptr* address, uint64_t size)
      : memory_(memory), address_(address), size_(size) {}
  void update(Call& call) override;
  std::optional<uint64_t> wanted_bytes() const override { return size_; }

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
  std::optional<uint64_t> wanted_bytes() const override { return size_; }

 protected:
  const CUdeviceptr* address_;
  uint64_t size_;
  uint64_t pool_;
};

// The note on a pool whose memory --guard-memory can stand in for.
struct PlainPool {};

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
  std::optional<uint64_t> wanted_bytes() const override {
    return properties_ && properties_->location.type == CU_MEM_LOCATION_TYPE_DEVICE ? std::optional(size_)
                                                                                    : std::nullopt;
  }

 private:
  const CUmemGenericAllocationHandle* handle_;
  uint64_t size_;
  const CUmemAllocationProp* properties_;
};

// For a call that gives out a handle, which may be one that the program has already.
class GetPhysical : public Handler {
 public:
  explicit GetPhysical(const CUmemGenericAllocationHandle* handle) : handle_(handle) {}
  void update(Call& call) override;

 private:
  const CUmemGenericAllocationHandle* handle_;
};

class BindPhysical : public Handler {
 public:
  explicit BindPhysical(CUmemGenericAllocationHandle handle) : handle_(handle) {}
  void update(Call& call) override { retain_physical(call, handle_); }

 private:
  uint64_t handle_;
};

class ReleasePhysical : public Handler {
 public:
  void record(Call& call) override { reference_.emplace(call, call.arguments()[0]); }
  void update(Call& call) override {
    if (reference_) reference_->drop(call);
  }

 private:
  std::optional<PhysicalReference> reference_;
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
  std::optional<uint64_t> wanted_bytes() const override { return 0; }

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
  std::optional<uint64_t> wanted_bytes() const override { return std::nullopt; }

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

// For a call that is given a list of places for its answers.
class GetAnswers : public Handler {
 public:
  GetAnswers(size_t count, void* const* values) : values_(values, values ? count : 0) {}
  void check(Check& check) const override;

 protected:
  std::span<void* const> values_;
};

// One of the answers is a handle.
class GetPointerAttributes : public GetAnswers {
 public:
  GetPointerAttributes(unsigned count, const CUpointer_attribute* attributes, void* const* values)
      : GetAnswers(count, values), attributes_(attributes) {}
  void update(Call& call) override;

 protected:
  const CUpointer_attribute* attributes_;
};

class Free : public Handler {
 public:
  explicit Free(CUdeviceptr address) : address_(address) {}
  void record(Call& call) override;
  void update(Call& call) override;
  Verdict explain(const CallFacts& call, const World& world) const override;

 protected:
  uint64_t address_;
  tracker::Blocks::LiveBlock seen_;
};

class Unmap : public Free {
 public:
  Unmap(CUdeviceptr address, uint64_t size) : Free(address), size_(size) {}
  void record(Call& call) override;
  void update(Call& call) override;

 private:
  uint64_t size_;
  std::vector<PhysicalReference> mapped_;
};

class ExportRange : public Handler {
 public:
  explicit ExportRange(CUdeviceptr address) : address_(address) {}
  void check(Check& check) const override;

 private:
  uint64_t address_;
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
  std::optional<uint64_t> wanted_bytes() const override { return std::nullopt; }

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
  std::optional<uint64_t> wanted_bytes() const override { return std::nullopt; }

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
