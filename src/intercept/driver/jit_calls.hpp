#pragma once

#include "intercept/driver/modules.hpp"
#include "intercept/driver/objects.hpp"
#include "intercept/jit/jit.hpp"

// Handlers for the calls that can make the driver compile. Each adds the work of intercept/jit to another
// handler, once that has let the call pass.
namespace rollcage::intercept::driver {

void load_through_jit(Call& call, std::string_view image, bool from_file);
void add_through_jit(Call& call, bool from_file);
void look_up_repaired_name(Call& call);

class CompileImage : public LoadImage {
 public:
  using LoadImage::LoadImage;
  void check(Call& call) override {
    LoadImage::check(call);
    // The runtime's wrapped fatbins come by the thousand, and few are ever compiled.
    if (!call.answered() && address_ == image_.data()) load_through_jit(call, image_, false);
  }
};

class CompileFile : public LoadFile {
 public:
  using LoadFile::LoadFile;
  void check(Call& call) override {
    LoadFile::check(call);
    if (!call.answered()) load_through_jit(call, image_, true);
  }
};

class CreateJitLink : public CreateLink {
 public:
  using CreateLink::CreateLink;
  void check(Call& call) override;
  void update(Call& call) override;

 private:
  JitOptions options_;
};

class CompileIntoLink : public AddToLink {
 public:
  using AddToLink::AddToLink;
  void check(Call& call) override {
    AddToLink::check(call);
    if (!call.answered()) add_through_jit(call, false);
  }
};

class CompileFileIntoLink : public Handler {
 public:
  void check(Call& call) override { add_through_jit(call, true); }
};

class CompleteJitLink : public CompleteLink {
 public:
  using CompleteLink::CompleteLink;
  void check(Call& call) override;
};

class DestroyJitLink : public Destroy {
 public:
  using Destroy::Destroy;
  void check(Call& call) override {
    Destroy::check(call);
    if (!call.answered()) jit_link_destroyed(reinterpret_cast<CUlinkState>(call.arguments()[0]));
  }
};

// For a lookup whose last argument is a symbol's name.
template <class Base>
class ByName : public Base {
 public:
  explicit ByName(Base base) : Base(std::move(base)) {}
  void check(Call& call) override {
    Base::check(call);
    const auto* name = reinterpret_cast<const char*>(call.arguments().back());
    if (!call.answered() && call.check_readable(name, 1, "name")) look_up_repaired_name(call);
  }
};

}  // namespace rollcage::intercept::driver
