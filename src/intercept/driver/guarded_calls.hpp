#pragma once

#include "intercept/driver/allocations.hpp"
#include "intercept/driver/guarded_memory.hpp"

// Handlers that serve guarded arrays in the driver's place, and answer for them as it would for its own.
// Without --guard-memory each is its base class alone.
namespace rollcage::intercept::driver {

class AllocateGuarded : public Allocate {
 public:
  AllocateGuarded(tracker::Memory memory, CUdeviceptr* address, uint64_t size)
      : Allocate(memory, address, size), result_(address) {}
  std::optional<CUresult> forward(Call& call) override;

 private:
  CUdeviceptr* result_;
};

class AllocateGuardedRows : public AllocatePitched {
 public:
  AllocateGuardedRows(CUdeviceptr* address, size_t* pitch, uint64_t width, uint64_t rows, unsigned element)
      : AllocatePitched(address, pitch, rows),
        result_(address),
        pitch_result_(pitch),
        width_(width),
        element_(element) {}
  std::optional<CUresult> forward(Call& call) override;

 private:
  CUdeviceptr* result_;
  size_t* pitch_result_;
  uint64_t width_;
  unsigned element_;
};

class AllocateGuardedInPool : public AllocatePooled {
 public:
  AllocateGuardedInPool(CUdeviceptr* address, uint64_t size, CUmemoryPool pool = nullptr)
      : AllocatePooled(address, size, pool), result_(address) {}
  std::optional<CUresult> forward(Call& call) override;

 private:
  CUdeviceptr* result_;
};

class FreeGuarded : public Free {
 public:
  using Free::Free;
  std::optional<CUresult> forward(Call& call) override;
};

class GetGuardedAttributes : public GetPointerAttributes {
 public:
  GetGuardedAttributes(unsigned count, const CUpointer_attribute* attributes, void* const* values,
                       CUdeviceptr address)
      : GetPointerAttributes(count, attributes, values), address_(address) {}
  void update(Call& call) override;

 private:
  uint64_t address_;
};

class SetGuardedAttribute : public Handler {
 public:
  SetGuardedAttribute(CUpointer_attribute attribute, CUdeviceptr address)
      : attribute_(attribute), address_(address) {}
  std::optional<CUresult> forward(Call& call) override;

 private:
  CUpointer_attribute attribute_;
  uint64_t address_;
};

class GetGuardedRange : public Handler {
 public:
  GetGuardedRange(CUdeviceptr* base, size_t* size, CUdeviceptr address)
      : base_(base), size_(size), address_(address) {}
  std::optional<CUresult> forward(Call& call) override;

 private:
  CUdeviceptr* base_;
  size_t* size_;
  uint64_t address_;
};

// Libraries ask this to learn which way memory can be shared.
class GetPhysicalAt : public GetPhysical {
 public:
  GetPhysicalAt(const CUmemGenericAllocationHandle* handle, const void* address)
      : GetPhysical(handle), address_(word(address)) {}
  std::optional<CUresult> forward(Call& call) override;

 private:
  uint64_t address_;
};

// What a pool has cached is as good as free, as the driver's own is after a wait.
class GetFreeMemory : public Handler {
 public:
  explicit GetFreeMemory(size_t* free) : free_(free) {}
  explicit GetFreeMemory(unsigned* /*of_32_bits*/) : free_(nullptr) {}
  void update(Call& call) override;

 private:
  size_t* free_;
};

class GetPoolAttribute : public Handler {
 public:
  GetPoolAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value)
      : pool_(word(pool)), attribute_(attribute), value_(value) {}
  void update(Call& call) override;

 protected:
  uint64_t pool_;
  CUmemPool_attribute attribute_;
  void* value_;
};

class SetPoolAttribute : public GetPoolAttribute {
 public:
  using GetPoolAttribute::GetPoolAttribute;
  void update(Call& call) override;
};

class TrimPool : public Handler {
 public:
  void update(Call& call) override {
    if (GuardedMemory* memory = call.guarded()) memory->reclaim(false);
  }
};

class ShareArray : public Handler {
 public:
  ShareArray(CUipcMemHandle* handle, CUdeviceptr address) : handle_(handle), address_(address) {}
  std::optional<CUresult> forward(Call& call) override;

 private:
  CUipcMemHandle* handle_;
  uint64_t address_;
};

// These two serve with or without --guard-memory, which only the exporter needs.
class OpenSharedArray : public Import {
 public:
  OpenSharedArray(CUdeviceptr* address, const CUipcMemHandle& handle)
      : Import(address), result_(address), handle_(handle) {}
  std::optional<CUresult> forward(Call& call) override;
  void update(Call& call) override;

 private:
  CUdeviceptr* result_;
  const CUipcMemHandle& handle_;
};

class CloseSharedArray : public CloseImport {
 public:
  using CloseImport::CloseImport;
  std::optional<CUresult> forward(Call& call) override;
  void update(Call& call) override;

 private:
  bool is_ours_ = false;
};

// Keeps the fence from calling the driver, from before a call until the tracker knows of it.
template <class Base>
class Paused : public Base {
 public:
  explicit Paused(Base base) : Base(std::move(base)) {}
  std::optional<CUresult> forward(Call& call) override {
    if (GuardedMemory* memory = call.guarded()) pause_ = memory->fence().pause();
    return Base::forward(call);
  }

 private:
  fence::Fence::Pause pause_;
};

void end_guarded_stream(Call& call);

template <class Base>
class EndsStream : public Paused<Base> {
 public:
  using Paused<Base>::Paused;
  std::optional<CUresult> forward(Call& call) override {
    const auto result = Paused<Base>::forward(call);
    end_guarded_stream(call);
    return result;
  }
};
template <class Base>
EndsStream(Base) -> EndsStream<Base>;

// For a call that may end a context, whose arrays are checked first.
template <class Base>
class EndsContext : public Paused<Base> {
 public:
  EndsContext(Base base, CUcontext context) : Paused<Base>(std::move(base)), context_(word(context)) {}
  // With `releases`, it ends the primary context only if it holds the last reference.
  EndsContext(Base base, CUdevice device, bool releases = false)
      : Paused<Base>(std::move(base)), device_(device), releases_(releases) {}
  std::optional<CUresult> forward(Call& call) override {
    const auto& primaries = call.tracker().primary_contexts;
    if (!call.guarded()) return std::nullopt;
    if (static_cast<size_t>(device_) < primaries.size() &&
        (!releases_ || call.guarded()->count_primary(device_, -1) <= 0))
      context_ = primaries[device_];
    if (context_ != 0) call.guarded()->check_all(context_);
    return Paused<Base>::forward(call);
  }

 private:
  uint64_t context_ = 0;
  CUdevice device_ = tracker::kNoDevice;
  bool releases_ = false;
};

// Once any context has ended.
void end_guarded_context(Call& call, uint64_t context);

}  // namespace rollcage::intercept::driver
