#include "intercept/driver/modules.hpp"

#include <sys/stat.h>

#include "intercept/driver/objects.hpp"
#include "support/file.hpp"

namespace rollcage::intercept::driver {
namespace {

using formats::ImageKind;

using tracker::ImageFacts;
using tracker::Signatures;

// Whether the handle is alive already, as what it would be added as.
bool is_known_as(Call& call, uint64_t handle, Kind kind, uint64_t parent) {
  const auto known = call.tracker().objects.find(handle);
  return known && !known->ended && known->kind == kind && known->parent == parent;
}

}  // namespace

std::optional<std::string> contents_of_file(const char* path) {
  struct stat status {};
  if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  auto bytes = support::read_file(path);
  return bytes ? std::optional(std::move(*bytes)) : std::nullopt;
}

void LoadImage::record(Call& call) {
  image_ = rules::image_at(call.name(), address_);
  call.record().compiles = !image_.fault && formats::image_kind(image_.bytes) != ImageKind::cubin;
}

void LoadImage::update(Call& call) {
  std::shared_ptr<ImageFacts> facts = call.tracker().linked.find(image_.bytes);
  if (!facts && !image_.bytes.empty()) facts = std::make_shared<ImageFacts>(image_.bytes);
  add_object(call, loaded_.kind, loaded_.get(), 0, std::move(facts));
}

void LoadFile::record(Call& call) {
  call.record().compiles = 1;
  auto bytes = contents_of_file(path_);
  if (!bytes) return;
  bytes_ = std::move(*bytes);
  image_ = rules::image_of(call.name(), bytes_, path_);
  call.record().compiles = formats::image_kind(bytes_) != ImageKind::cubin;
}

size_t GetKernels::count_filled() const {
  if (name_) return count_;
  unsigned count = 0;
  if (owner_kind_ == Kind::module) {
    ask(real.cuModuleGetFunctionCount, &count, reinterpret_cast<CUmodule>(owner_));
  } else {
    ask(real.cuLibraryGetKernelCount, &count, reinterpret_cast<CUlibrary>(owner_));
  }
  return std::min<size_t>(count, count_);
}

void GetKernels::update(Call& call) {
  const auto owner = call.tracker().objects.find(owner_);
  const auto image = call.thread().note_of<ImageFacts>(owner_kind_, owner_);
  for (size_t index = 0, count = count_filled(); index < count; ++index) {
    const uint64_t handle = kernels_.get(index);
    // If its module can have been unloaded unseen, the same handle may be another kernel now.
    const bool trusted = owner && owner->created.call;
    if (handle == 0 || (trusted && is_known_as(call, handle, kernels_.kind, owner_))) continue;
    // It belongs to its module's context, which need not be the current one.
    call.tracker().objects.add({call.new_life(), kernels_.kind, handle, owner ? owner->context : 0, owner_,
                                false, std::make_shared<tracker::KernelFacts>(name_ ? name_ : "", image)});
  }
}

Verdict GetKernels::explain(const CallFacts& call, const World& world) const {
  const auto* owner = world.thread.find_live(owner_kind_, owner_);
  return rules::explain_image(call.name(), call.result,
                              owner ? static_cast<ImageFacts*>(owner->note.get()) : nullptr, world.queries);
}

void GetInstance::update(Call& call) {
  if (is_known(call.thread().find_live(instance_.kind, instance_.get()))) return;
  add_object(call, instance_.kind, instance_.get(), origin_,
             call.thread().note_of<void>(origin_kind_, origin_));
}

void GetModuleOf::update(Call& call) {
  const uint64_t module = word(*module_);
  const auto function = call.tracker().objects.find(function_);
  const auto kernel = function ? call.tracker().objects.find(function->parent) : std::nullopt;
  if (!kernel || kernel->ended || kernel->kind != Kind::kernel || kernel->parent == 0)
    return call.note_returned(Kind::module, module);
  // It is the library's module for the function's context, and ends with either.
  if (is_known_as(call, module, Kind::module, kernel->parent)) return;
  call.tracker().objects.add({call.new_life(), Kind::module, module, function->context, kernel->parent, false,
                              call.thread().note_of<void>(Kind::library, kernel->parent)});
}

void CreateLink::update(Call& call) {
  add_object(call, Kind::link, word(*link_), 0, std::make_shared<Signatures>());
}

void AddToLink::update(Call& call) {
  const auto signatures = call.thread().note_of<Signatures>(Kind::link, link_);
  if (signatures && type_ == CU_JIT_INPUT_PTX) signatures->merge(formats::kernel_signatures(image_.bytes));
}

void CompleteLink::update(Call& call) {
  const auto signatures = call.thread().note_of<Signatures>(Kind::link, link_);
  if (!signatures || signatures->empty() || !cubin_ || !size_) return;
  const std::string_view cubin(static_cast<const char*>(*cubin_), *size_);
  call.tracker().linked.add(cubin.substr(0, formats::measure_image(cubin).size), *signatures);
}

}  // namespace rollcage::intercept::driver
