#include "intercept/driver/code_facts.hpp"

#include <cstdlib>

#include "formats/bytes.hpp"
#include "formats/limits.hpp"
#include "intercept/driver/devices.hpp"
#include "recorder/store.hpp"
#include "recorder/symbols.hpp"
#include "support/host_memory.hpp"
#include "support/path.hpp"
#include "support/text.hpp"

namespace rollcage::intercept::driver {
namespace {

// Beyond this, unpacking and reading a fatbin's PTX would stall a launch for more than some 20 ms.
constexpr uint64_t kLargestPackedPtx = 4 << 20;

size_t hash_of_start(std::string_view image) {
  return std::hash<std::string_view>()(image.substr(0, 1024));
}

KernelFacts::Layout layout_of(const formats::KernelSignature& signature) {
  KernelFacts::Layout layout{.known = true};
  for (const auto& parameter : signature.parameters) {
    if (parameter.size == 0 || parameter.alignment == 0) return {};  // a type that the reader does not know
    if (parameter.alignment > 16) return {};  // its place depends on where the GPU's parameter space begins
    const uint64_t offset = formats::align_up(layout.bytes, parameter.alignment);
    layout.parameters.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(parameter.size)});
    layout.bytes = offset + parameter.size;
  }
  return layout;
}

// From CUDA 12.4 on.
KernelFacts::Layout ask_for_layout(Kind kind, uint64_t handle) {
  // The count can be learned only by a call that fails, which would appear as an error in the user's log.
  if (std::getenv("CUDA_LOG_FILE")) return {};
  KernelFacts::Layout layout;
  for (size_t index = 0;; ++index) {
    size_t offset = 0;
    size_t size = 0;
    const CUresult result =
        kind == Kind::kernel
            ? ask(real.cuKernelGetParamInfo, reinterpret_cast<CUkernel>(handle), index, &offset, &size)
            : ask(real.cuFuncGetParamInfo, reinterpret_cast<CUfunction>(handle), index, &offset, &size);
    if (result != CUDA_SUCCESS) {
      layout.known = result == CUDA_ERROR_INVALID_VALUE;
      return layout;
    }
    layout.parameters.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(size)});
    layout.bytes = std::max<uint64_t>(layout.bytes, offset + size);
  }
}

std::string ask_for_name(Kind kind, uint64_t handle) {
  const char* name = nullptr;
  const CUresult result = kind == Kind::kernel
                              ? ask(real.cuKernelGetName, &name, reinterpret_cast<CUkernel>(handle))
                              : ask(real.cuFuncGetName, &name, reinterpret_cast<CUfunction>(handle));
  return result == CUDA_SUCCESS && name ? name : "(unnamed)";
}

}  // namespace

std::string_view readable_memory(const void* address) {
  const uint64_t start = word(address);
  support::Reach reach = support::reach(start, formats::kLargestImage, support::Access::read);
  // Only the image's own file is tried. What follows it may be a device's memory, which must not be paged in.
  if (const auto own = reach.in_file ? support::query_mapping(start) : std::nullopt; own && own->inode != 0) {
    const support::Reach file =
        support::within_files(start, {.bytes = std::min(reach.bytes, own->end - start), .in_file = true});
    if (!file.whole()) reach = file;
  }
  return {static_cast<const char*>(address), reach.bytes};
}

ImageFacts::ImageFacts(std::string_view image) {
  if (formats::image_kind(image) == formats::ImageKind::fatbin && support::is_in_loaded_object(image)) {
    deferred_ = image;
    deferred_start_ = hash_of_start(image);
  } else {
    read(image);
  }
}

void ImageFacts::read(std::string_view image) {
  contents_ = rules::ImageContents::of(image);
  if (formats::image_kind(image) == formats::ImageKind::ptx) {
    signatures_ = formats::kernel_signatures(image);
    return;
  }
  const auto listed = formats::list_code(image);
  if (!listed) return;
  // Code for different targets can differ, so there must be no choice of which PTX speaks for it.
  const auto is_ptx = [](const formats::Code& code) { return code.kind == formats::Code::Kind::ptx; };
  if (std::ranges::count_if(*listed, is_ptx) != 1) return;
  if (const auto ptx = formats::unpack(*std::ranges::find_if(*listed, is_ptx), kLargestPackedPtx)) {
    signatures_ = formats::kernel_signatures(*ptx);
  }
}

void ImageFacts::read_deferred() {
  if (deferred_.empty()) return;
  std::call_once(once_, [this] {
    // Its library may have been closed since, and another loaded in its place.
    if (support::is_in_loaded_object(deferred_) && hash_of_start(deferred_) == deferred_start_)
      read(deferred_);
  });
}

const rules::ImageContents& ImageFacts::contents() {
  read_deferred();
  return contents_;
}

const formats::KernelSignature* ImageFacts::signature(const std::string& kernel, bool eagerly) {
  if (!eagerly && !deferred_.empty()) return nullptr;
  read_deferred();
  const auto found = signatures_.find(kernel);
  return found == signatures_.end() ? nullptr : &found->second;
}

void KernelFacts::prepare_once(Kind kind, uint64_t handle, uint64_t caller) {
  std::call_once(once_, [&] {
    std::string asked = ask_for_name(kind, handle);
    if (name_.empty()) name_ = asked;
    if (asked != name_) drivers_name_ = std::move(asked);
    recorded_name_ = recorder::intern_kernel_name(name_);
    const std::string library = support::library_at(caller);
    from_library_ =
        recorder::is_nvidia_library(library) && !support::file_name(library).starts_with("libcudart");
    const formats::KernelSignature* signature = image_ ? image_->signature(name_, false) : nullptr;
    layout_ = ask_for_layout(kind, handle);
    if (!layout_.known && signature) layout_ = layout_of(*signature);
    if (signature || !image_) dereferenced();
    if (const uint64_t frame = attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kind, handle)) {
      recorder::note_kernel(support::shown_name(name_), recorder::NoteKind::frame,
                            "has a frame of " + support::exact_size(frame) + " a thread");
    }
    prepared_.store(true, std::memory_order_release);
  });
}

bool KernelFacts::still_describes(Kind kind, uint64_t handle) const {
  const Layout now = ask_for_layout(kind, handle);
  return ask_for_name(kind, handle) == (drivers_name_.empty() ? name_ : drivers_name_) &&
         (!now.known || now.parameters == layout_.parameters);
}

const KernelFacts::Dereferenced& KernelFacts::dereferenced() {
  if (const Dereferenced* known = dereferenced_if_known()) return *known;
  std::call_once(look_once_, [this] {
    const auto& parameters = layout_.parameters;
    const formats::KernelSignature* signature = image_ ? image_->signature(name_, true) : nullptr;
    Dereferenced found{std::vector<uint8_t>(parameters.size())};
    if (signature && signature->parameters.size() == parameters.size()) {
      for (const formats::ParameterSlot slot : signature->dereferenced) {
        const uint64_t size = parameters[slot.parameter].size;
        if (slot.offset + sizeof(void*) > size) continue;
        found.whole[slot.parameter] = size == sizeof(void*);
        if (size > sizeof(void*)) found.fields.push_back(slot);
      }
    }
    dereferenced_ = std::move(found);
    looked_into_.store(true, std::memory_order_release);
  });
  return dereferenced_;
}

}  // namespace rollcage::intercept::driver
