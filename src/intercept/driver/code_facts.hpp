#pragma once

#include <algorithm>
#include <mutex>

#include "formats/ptx_pointers.hpp"
#include "intercept/driver/entry_point.hpp"
#include "rules/images.hpp"

// What is known of loaded code. These are the tracker's notes on modules, libraries, functions and kernels.
namespace rollcage::intercept::driver {

using Signatures = std::unordered_map<std::string, formats::KernelSignature>;

// All the readable memory from `address` on, as far as any image could reach.
std::string_view readable_memory(const void* address);

class ImageFacts {
 public:
  // A fatbin inside a loaded library is read only when a question arises: programs load thousands.
  explicit ImageFacts(std::string_view image);
  explicit ImageFacts(Signatures signatures) : signatures_(std::move(signatures)) {}

  const rules::ImageContents& contents();
  // Null unless the image has PTX for that kernel. With `eagerly` false, also if that is still unread.
  const formats::KernelSignature* signature(const std::string& kernel, bool eagerly);

 private:
  void read(std::string_view image);
  void read_deferred();

  std::string_view deferred_;
  size_t deferred_start_ = 0;  // a hash
  std::once_flag once_;
  rules::ImageContents contents_;
  Signatures signatures_;
};

class KernelFacts {
 public:
  struct Parameter {
    uint32_t offset;
    uint32_t size;

    bool operator==(const Parameter&) const = default;
  };
  struct Layout {
    std::vector<Parameter> parameters;
    uint64_t bytes = 0;
    bool known = false;
  };

  KernelFacts(std::string name, std::shared_ptr<ImageFacts> image)
      : name_(std::move(name)), image_(std::move(image)) {}

  // Call before the rest, with any live handle of this kernel, and where the call was made from.
  void prepare(Kind kind, uint64_t handle, uint64_t caller) {
    if (!is_prepared()) prepare_once(kind, handle, caller);
  }
  bool is_prepared() const { return prepared_.load(std::memory_order_acquire); }

  const std::string& name() const { return name_; }
  void record_in(recorder::CallRecord& record) const {
    record.kernel = recorded_name_;
    record.launch.from_library = from_library_;
  }
  // Whether it is launched by a library such as cuBLAS. Those pass a host address beside a flag that says
  // to use a value in its place, and leave unused arguments unset.
  bool is_from_library() const { return from_library_; }
  // Asks the driver again: code can be unloaded unseen, and its handle given to another kernel.
  bool still_describes(Kind kind, uint64_t handle) const;
  const Layout& layout() const { return layout_; }
  ImageFacts* image() const { return image_.get(); }

  // Where its PTX shows it to follow an argument; nowhere if there is no PTX.
  struct Dereferenced {
    std::vector<uint8_t> whole;                  // for each parameter, whether it is such a pointer
    std::vector<formats::ParameterSlot> fields;  // those inside larger parameters, in order

    bool has(formats::ParameterSlot slot) const {
      return whole[slot.parameter] || std::ranges::binary_search(fields, slot);
    }
  };
  // The first form is null until that has been looked into, and the second looks into it.
  const Dereferenced* dereferenced_if_known() const {
    return looked_into_.load(std::memory_order_acquire) ? &dereferenced_ : nullptr;
  }
  const Dereferenced& dereferenced();

  // Whether a pointer-sized argument is to be checked. Until the PTX has been read, any that is `plausible`
  // as an address may be the reason to read it.
  static bool matters(const Dereferenced* known, size_t parameter, bool plausible, bool strict) {
    return (plausible && (!known || strict)) || (known && known->whole[parameter]);
  }

 private:
  void prepare_once(Kind kind, uint64_t handle, uint64_t caller);

  std::string name_;
  std::string drivers_name_;  // which a repair may have shortened; empty if it is the same
  std::shared_ptr<ImageFacts> image_;
  std::once_flag once_;
  std::atomic<bool> prepared_ = false;
  bool from_library_ = false;
  recorder::Ref recorded_name_ = 0;
  Layout layout_;
  std::once_flag look_once_;
  std::atomic<bool> looked_into_ = false;
  Dereferenced dereferenced_;
};

}  // namespace rollcage::intercept::driver
