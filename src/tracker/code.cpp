#include "tracker/code.hpp"

#include "formats/bytes.hpp"
#include "support/host_memory.hpp"
#include "tracker/tensor_maps.hpp"

namespace rollcage::tracker {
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

KernelFacts::Layout layout_of(const KernelFacts::Description& description) {
  if (!description.parameters) return {};
  KernelFacts::Layout layout{.known = true};
  for (const auto& [offset, size] : *description.parameters) {
    layout.parameters.push_back({offset, size});
    layout.bytes = std::max(layout.bytes, uint64_t{offset} + size);
  }
  return layout;
}

}  // namespace

ImageFacts::ImageFacts(std::string_view image) {
  if (formats::image_kind(image) == formats::ImageKind::fatbin && support::is_in_loaded_object(image)) {
    deferred_ = image;
    deferred_start_ = hash_of_start(image);
  } else {
    read(image);
  }
}

void ImageFacts::read(std::string_view image) {
  contents_ = formats::ImageContents::of(image);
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

const formats::ImageContents& ImageFacts::contents() {
  read_deferred();
  return contents_;
}

const formats::KernelSignature* ImageFacts::signature(const std::string& kernel, bool eagerly) {
  if (!eagerly && !deferred_.empty()) return nullptr;
  read_deferred();
  const auto found = signatures_.find(kernel);
  return found == signatures_.end() ? nullptr : &found->second;
}

void KernelFacts::prepare(const Description& description, bool from_library,
                          const std::function<uint32_t(const std::string&)>& announce) {
  std::call_once(once_, [&] {
    if (name_.empty()) name_ = description.name;
    if (description.name != name_) drivers_name_ = description.name;
    from_library_ = from_library;
    const formats::KernelSignature* signature = image_ ? image_->signature(name_, false) : nullptr;
    layout_ = layout_of(description);
    if (!layout_.known && signature) layout_ = layout_of(*signature);
    layout_.has_structures = std::ranges::any_of(
        layout_.parameters, [](const Parameter& parameter) { return parameter.size > sizeof(void*); });
    for (uint32_t index = 0; index < layout_.parameters.size() && !from_library; ++index) {
      if (layout_.parameters[index].size == TensorMaps::kBytes) layout_.tensor_maps.push_back(index);
    }
    if (signature || !image_) dereferenced();
    recorded_name_ = announce(name_);
    prepared_.store(true, std::memory_order_release);
  });
}

bool KernelFacts::matches(const Description& now) const {
  return now.name == (drivers_name_.empty() ? name_ : drivers_name_) &&
         (!now.parameters || layout_of(now).parameters == layout_.parameters);
}

const KernelFacts::Dereferenced& KernelFacts::dereferenced() const {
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
    if (is_prepared()) ++lessons_;
  });
  return dereferenced_;
}

bool KernelFacts::may_follow(formats::ParameterSlot slot, formats::LaunchArguments arguments) const {
  std::call_once(reach_once_, [this] {
    const formats::KernelSignature* signature = image_ ? image_->signature(name_, true) : nullptr;
    const auto functions = formats::read_ptx(signature ? signature->text : std::string_view()).functions;
    if (!functions.empty()) reach_ = std::make_unique<formats::PtxReach>(functions[0]);
  });
  return !reach_ || reach_->may_follow(slot, arguments);
}

}  // namespace rollcage::tracker
