#pragma once

#include "intercept/driver/call.hpp"
#include "intercept/driver/code_facts.hpp"

// Handlers for loading and linking code, and for the handles that are taken from it.
namespace rollcage::intercept::driver {

// Whether the result says that an image has no code that this GPU and driver can use.
bool is_unfit_code(CUresult result);
// Why code could not be loaded, which a lazy driver may find out at any later call that needs it.
Verdict explain_image(Call& call, ImageFacts* image);

class LoadImage : public Handler {
 public:
  LoadImage(HandleSlot loaded, const void* image) : loaded_(loaded), address_(image) {}
  void check(Call& call) override;
  void update(Call& call) override;
  Verdict explain(Call& call) override;

 protected:
  HandleSlot loaded_;
  const void* address_;
  std::string_view image_;  // empty if it is of no kind that we know
};

class LoadFile : public LoadImage {
 public:
  LoadFile(HandleSlot loaded, const char* path) : LoadImage(loaded, nullptr), path_(path) {}
  void check(Call& call) override;

 private:
  const char* path_;
  std::string bytes_;
};

// Functions of a module, or kernels of a library.
class GetKernels : public Handler {
 public:
  template <class Owner>
  GetKernels(HandleSlot kernels, size_t count, Owner owner, const char* name = nullptr)
      : kernels_(kernels), count_(count), owner_kind_(kind_of(&owner)), owner_(word(owner)), name_(name) {}
  void update(Call& call) override;
  Verdict explain(Call& call) override;

 private:
  size_t count_filled() const;

  HandleSlot kernels_;
  size_t count_;
  Kind owner_kind_;
  uint64_t owner_;
  const char* name_;
};

// The current context's module of a library, or function of a kernel.
class GetInstance : public Handler {
 public:
  template <class Origin>
  GetInstance(HandleSlot instance, Origin origin)
      : instance_(instance), origin_kind_(kind_of(&origin)), origin_(word(origin)) {}
  void update(Call& call) override;

 private:
  HandleSlot instance_;
  Kind origin_kind_;
  uint64_t origin_;
};

class GetModuleOf : public Handler {
 public:
  GetModuleOf(CUmodule* module, CUfunction function) : module_(module), function_(word(function)) {}
  void update(Call& call) override;

 private:
  CUmodule* module_;
  uint64_t function_;
};

class CreateLink : public Handler {
 public:
  explicit CreateLink(CUlinkState* link) : link_(link) {}
  void update(Call& call) override;

 private:
  CUlinkState* link_;
};

class AddToLink : public Handler {
 public:
  AddToLink(CUlinkState link, CUjitInputType type, const void* data, size_t size)
      : link_(word(link)), type_(type), data_(static_cast<const char*>(data), size) {}
  void check(Call& call) override;
  void update(Call& call) override;
  Verdict explain(Call& call) override;

 private:
  uint64_t link_;
  CUjitInputType type_;
  std::string_view data_;
};

// Keeps what the link's PTX showed, for when its cubin is loaded.
class CompleteLink : public Handler {
 public:
  CompleteLink(CUlinkState link, void* const* cubin, const size_t* size)
      : link_(word(link)), cubin_(cubin), size_(size) {}
  void update(Call& call) override;

 private:
  uint64_t link_;
  void* const* cubin_;
  const size_t* size_;
};

}  // namespace rollcage::intercept::driver
