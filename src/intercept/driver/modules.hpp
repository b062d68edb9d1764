#pragma once

#include "intercept/driver/quick_query.hpp"
#include "rules/images.hpp"

// Handlers for loading and linking code, and for the handles that are taken from it.
namespace rollcage::intercept::driver {

// Nothing for what is no plain file: reading a pipe would take the bytes from the driver.
std::optional<std::string> contents_of_file(const char* path);

// For a call that is given an image.
class TakeImage : public Handler {
 public:
  void check(Check& check) const override { image_.check(check); }
  Verdict explain(const CallFacts& call, const World& world) const override {
    return rules::explain_load(call.name(), call.result, image_.bytes, world.queries);
  }

 protected:
  rules::GivenImage image_;
};

class LoadImage : public TakeImage {
 public:
  LoadImage(HandleSlot loaded, const void* image) : loaded_(loaded), address_(image) {}
  void record(Call& call) override;
  void update(Call& call) override;

 protected:
  HandleSlot loaded_;
  const void* address_;
};

class LoadFile : public LoadImage {
 public:
  LoadFile(HandleSlot loaded, const char* path) : LoadImage(loaded, nullptr), path_(path) {}
  void record(Call& call) override;

 private:
  const char* path_;
  std::string bytes_;
};

// Functions of a module, or kernels of a library.
class GetKernels : public Handler {
 public:
  template <class Module>
  GetKernels(HandleSlot kernels, size_t count, Module owner, const char* name = nullptr)
      : kernels_(kernels), count_(count), owner_kind_(kind_of(&owner)), owner_(word(owner)), name_(name) {}
  void update(Call& call) override;
  Verdict explain(const CallFacts& call, const World& world) const override;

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

 protected:
  uint64_t instance() const { return instance_.get(); }
  bool is_known(const tracker::ThreadCache::LiveHandle* live) const {
    return live && live->parent == origin_;
  }

 private:
  HandleSlot instance_;
  Kind origin_kind_;
  uint64_t origin_;
};

class GetFunctionOfKernel : public GetInstance {
 public:
  GetFunctionOfKernel(CUfunction* function, CUkernel kernel)
      : GetInstance(function, kernel), about_(kernel) {}

  bool is_routine() const { return about_.is_routine(); }
  bool needs_update() const { return !is_known(find_plainly_live<Kind::function>(instance())); }
  void update(Call& call) override {
    about_.update(call);
    GetInstance::update(call);
  }

 private:
  AskAboutKernel about_;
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

class AddToLink : public TakeImage {
 public:
  AddToLink(CUlinkState link, CUjitInputType type, const void* data, size_t size)
      : link_(word(link)), type_(type), data_(static_cast<const char*>(data), size) {}
  void record(Call& call) override { image_ = rules::link_input(call.name(), type_, data_); }
  void update(Call& call) override;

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
