#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>

#include "formats/image.hpp"
#include "formats/ptx_reach.hpp"

// What is known of loaded code. These are the tracker's notes on modules, libraries, functions and kernels.
namespace rollcage::tracker {

// Linux puts no mapping that a program or the driver allocates outside this range, bar a fixed-address
// executable's own data; sizes and strides are nearly always below it.
constexpr bool looks_like_address(uint64_t value) {
  return value >= uint64_t{1} << 32 && value < uint64_t{1} << 47;
}

inline uint64_t word_at(const void* start, uint64_t offset) {
  uint64_t value = 0;
  std::memcpy(&value, static_cast<const char*>(start) + offset, sizeof value);
  return value;
}

using Signatures = std::unordered_map<std::string, formats::KernelSignature>;

class ImageFacts {
 public:
  // A fatbin inside a loaded library is read only when a question arises: programs load thousands.
  explicit ImageFacts(std::string_view image);
  explicit ImageFacts(Signatures signatures) : signatures_(std::move(signatures)) {}

  const formats::ImageContents& contents();
  // The image where it lies, if that is in a library which was still loaded when it was read.
  std::string_view in_library() { return contents().pieces.empty() ? std::string_view() : deferred_; }
  // Null unless the image has PTX for that kernel. With `eagerly` false, also if that is still unread.
  const formats::KernelSignature* signature(const std::string& kernel, bool eagerly);

 private:
  void read(std::string_view image);
  void read_deferred();

  std::string_view deferred_;
  size_t deferred_start_ = 0;  // a hash
  std::once_flag once_;
  formats::ImageContents contents_;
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
    // Copies arguments that can be read to `bytes` of memory, as the kernel lays them out.
    void pack(void* const* arguments, char* packed) const {
      for (const auto& [offset, size] : parameters) {
        const void* argument = *arguments++;
        if (size == sizeof(uint64_t)) {
          std::memcpy(packed + offset, argument, sizeof(uint64_t));  // these two need no call
        } else if (size == sizeof(uint32_t)) {
          std::memcpy(packed + offset, argument, sizeof(uint32_t));
        } else if (size != 0) {
          std::memcpy(packed + offset, argument, size);
        }
      }
    }

    std::vector<Parameter> parameters;
    uint64_t bytes = 0;
    bool known = false;
    bool has_structures = false;        // a parameter that is larger than a pointer
    std::vector<uint32_t> tensor_maps;  // the parameters that have the size of one
  };

  KernelFacts(std::string name, std::shared_ptr<ImageFacts> image)
      : name_(std::move(name)), image_(std::move(image)) {}

  // What the driver says of a kernel: its name, and the offset and size of each parameter if it knows them.
  struct Description {
    std::string name;
    std::optional<std::vector<std::pair<uint32_t, uint32_t>>> parameters;
  };

  // Call before the rest. Only the first call counts. `announce` is given the name, and returns the
  // recorder's number for it.
  void prepare(const Description& description, bool from_library,
               const std::function<uint32_t(const std::string&)>& announce);
  bool is_prepared() const { return prepared_.load(std::memory_order_acquire); }

  const std::string& name() const { return name_; }
  uint32_t recorded_name() const { return recorded_name_; }
  // Whether it is launched by a library such as cuBLAS. Those pass a host address beside a flag that says
  // to use a value in its place, and leave unused arguments unset.
  bool is_from_library() const { return from_library_; }
  // Code can be unloaded unseen, and its handle given to another kernel.
  bool matches(const Description& now) const;
  const Layout& layout() const { return layout_; }
  std::span<const Parameter> parameters() const { return layout_.parameters; }
  uint64_t packed_size() const { return layout_.bytes; }
  // Whether it can be given a pointer that is no argument by itself.
  bool may_hide_pointers() const { return !layout_.known || layout_.has_structures; }
  ImageFacts* image() const { return image_.get(); }
  // Its CUfunction, which for a CUkernel is that of the first context to use it; 0 until then.
  mutable std::atomic<uint64_t> function = 0;
  mutable std::atomic<bool> was_launched = false;

  // Where its PTX shows it to follow an argument; nowhere if there is no PTX.
  struct Dereferenced {
    std::vector<uint8_t> whole;                  // for each parameter, whether it is such a pointer
    std::vector<formats::ParameterSlot> fields;  // those inside larger parameters, in order

    bool has(formats::ParameterSlot slot) const {
      return whole[slot.parameter] || std::ranges::binary_search(fields, slot);
    }
  };
  static constexpr bool kLearns = true;  // that, at any moment
  // The first form is null until that has been looked into, and the second looks into it.
  const Dereferenced* dereferenced_if_known() const {
    return looked_into_.load(std::memory_order_acquire) ? &dereferenced_ : nullptr;
  }
  const Dereferenced& dereferenced() const;
  // Goes up whenever that happens to any kernel that had been prepared without it.
  static uint64_t lessons() { return lessons_.load(std::memory_order_acquire); }
  // For one of those: false if these arguments leave the kernel nothing to do with it, as a count of 0 does.
  bool may_follow(formats::ParameterSlot slot, formats::LaunchArguments arguments) const;

 private:
  static inline std::atomic<uint64_t> lessons_ = 0;

  std::string name_;
  std::string drivers_name_;  // which a repair may have shortened; empty if it is the same
  std::shared_ptr<ImageFacts> image_;
  std::once_flag once_;
  std::atomic<bool> prepared_ = false;
  bool from_library_ = false;
  uint32_t recorded_name_ = 0;
  Layout layout_;
  mutable std::once_flag look_once_;
  mutable std::atomic<bool> looked_into_ = false;
  mutable Dereferenced dereferenced_;
  mutable std::once_flag reach_once_;
  mutable std::unique_ptr<const formats::PtxReach>
      reach_;  // made only for a kernel that gets a stray pointer
};

}  // namespace rollcage::tracker
