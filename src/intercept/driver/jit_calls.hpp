#pragma once

#include "intercept/driver/modules.hpp"
#include "intercept/driver/objects.hpp"
#include "intercept/jit/jit.hpp"

// Handlers for the calls that can make the driver compile. Each gives another handler a forward() that goes
// through intercept/jit.
namespace rollcage::intercept::driver {

std::optional<CUresult> load_through_jit(Call& call, Kind loaded, std::string_view image, bool from_file);
std::optional<CUresult> add_through_jit(Call& call, bool from_file);
std::optional<CUresult> look_up_repaired_name(Call& call);

class CompileImage : public LoadImage {
 public:
  using LoadImage::LoadImage;
  std::optional<CUresult> forward(Call& call) override {
    // The runtime's wrapped fatbins come by the thousand, and few are ever compiled.
    if (address_ != image_.bytes.data()) return std::nullopt;
    return load_through_jit(call, loaded_.kind, image_.bytes, false);
  }
};

class CompileFile : public LoadFile {
 public:
  using LoadFile::LoadFile;
  std::optional<CUresult> forward(Call& call) override {
    return load_through_jit(call, loaded_.kind, image_.bytes, true);
  }
};

class CreateJitLink : public CreateLink {
 public:
  using CreateLink::CreateLink;
  std::optional<CUresult> forward(Call& call) override;
  void update(Call& call) override;

 private:
  JitOptions options_;
};

class CompileIntoLink : public AddToLink {
 public:
  using AddToLink::AddToLink;
  std::optional<CUresult> forward(Call& call) override { return add_through_jit(call, false); }
};

class CompileFileIntoLink : public Handler {
 public:
  std::optional<CUresult> forward(Call& call) override { return add_through_jit(call, true); }
};

class CompleteJitLink : public CompleteLink {
 public:
  using CompleteLink::CompleteLink;
  std::optional<CUresult> forward(Call& call) override;
};

class DestroyJitLink : public Destroy {
 public:
  using Destroy::Destroy;
  std::optional<CUresult> forward(Call& call) override {
    jit_link_destroyed(reinterpret_cast<CUlinkState>(call.arguments()[0]));
    return std::nullopt;
  }
};

// For a lookup whose last argument is a symbol's name.
template <class Base>
class ByName : public Base {
 public:
  explicit ByName(Base base) : Base(std::move(base)) {}
  std::optional<CUresult> forward(Call& call) override { return look_up_repaired_name(call); }
};

}  // namespace rollcage::intercept::driver
