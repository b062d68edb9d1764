#include "intercept/driver/modules.hpp"

#include <sys/stat.h>

#include <deque>

#include "intercept/driver/devices.hpp"
#include "intercept/driver/objects.hpp"
#include "rules/memory.hpp"
#include "support/file.hpp"

namespace rollcage::intercept::driver {
namespace {

using formats::ImageKind;

// The signatures of the latest cubins that the driver linked from PTX.
class LinkedCubins {
 public:
  static LinkedCubins& get() { return support::forever<LinkedCubins>(); }

  void add(std::string_view cubin, Signatures signatures) {
    Linked linked{cubin.size(), std::hash<std::string_view>()(cubin),
                  std::make_shared<ImageFacts>(std::move(signatures))};
    const std::lock_guard lock(mutex_);
    if (linked_.size() == kKept) linked_.pop_front();
    linked_.push_back(std::move(linked));
  }

  std::shared_ptr<ImageFacts> find(std::string_view cubin) {
    const std::lock_guard lock(mutex_);
    for (const Linked& linked : linked_) {
      if (linked.size == cubin.size() && linked.hash == std::hash<std::string_view>()(cubin))
        return linked.facts;
    }
    return nullptr;
  }

 private:
  static constexpr size_t kKept = 64;
  struct Linked {
    size_t size;
    size_t hash;
    std::shared_ptr<ImageFacts> facts;
  };

  support::ForkSafeMutex mutex_;
  std::deque<Linked> linked_;
};

template <class Note>
std::shared_ptr<Note> note_of(Call& call, Kind kind, uint64_t handle) {
  const auto* live = call.thread().find_live(kind, handle);
  return live ? std::static_pointer_cast<Note>(live->note) : nullptr;
}

// Whether the handle is alive already, as what it would be added as.
bool is_known_as(Call& call, uint64_t handle, Kind kind, uint64_t parent) {
  const auto known = call.tracker().objects.find(handle);
  return known && !known->ended && known->kind == kind && known->parent == parent;
}

// The driver reads as text whatever it does not recognise, such as PTX that stops within its first comment.
formats::ImageExtent measure_in_memory(std::string_view memory) {
  const formats::ImageExtent extent = formats::measure_image(memory);
  if (extent.kind != ImageKind::unknown || memory.find('\0') != std::string_view::npos) return extent;
  return {.kind = ImageKind::ptx, .size = memory.size() + 1, .truncated = true};
}

Verdict explain_bytes(Call& call, std::string_view image) {
  ImageFacts facts(image);
  if (Verdict verdict = explain_image(call, &facts)) return verdict;
  const bool bad_ptx =
      call.result() == CUDA_ERROR_INVALID_PTX && formats::image_kind(image) == ImageKind::ptx;
  return bad_ptx ? rules::check_parameter_limit(call.name(), image) : std::nullopt;
}

}  // namespace

bool is_unfit_code(CUresult result) {
  return result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
         result == CUDA_ERROR_INVALID_PTX;
}

Verdict explain_image(Call& call, ImageFacts* image) {
  const CUresult result = call.result();
  if (!is_unfit_code(result)) return std::nullopt;
  const rules::ImageContents contents = image ? image->contents() : rules::ImageContents();
  const rules::Gpu gpu{architecture(current_device()), driver_version()};
  if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) return rules::ptx_too_new(call.name(), contents, gpu);
  return rules::check_architectures(call.name(), contents, gpu, result == CUDA_ERROR_NO_BINARY_FOR_GPU);
}

void LoadImage::check(Call& call) {
  for (const void* address = address_; address;) {
    const std::string_view memory = readable_memory(address);
    if (memory.empty()) {
      call.object(rules::unreadable_argument(call.name(), "image", word(address), 1),
                  CUDA_ERROR_INVALID_VALUE);
      return;
    }
    const formats::ImageExtent extent = measure_in_memory(memory);
    if (Verdict verdict = rules::check_extent(call.name(), extent, memory.size())) {
      call.object(std::move(*verdict));
      return;
    }
    const bool wraps = extent.kind == ImageKind::fatbin_wrapper;
    if (!wraps) image_ = memory.substr(0, extent.size);
    address = wraps && address == address_ && extent.wrapped != word(address)
                  ? reinterpret_cast<const void*>(extent.wrapped)
                  : nullptr;
  }
  call.record().compiles = formats::image_kind(image_) != ImageKind::cubin;
}

void LoadImage::update(Call& call) {
  std::shared_ptr<ImageFacts> facts = LinkedCubins::get().find(image_);
  if (!facts && !image_.empty()) facts = std::make_shared<ImageFacts>(image_);
  add_object(call, loaded_.kind, loaded_.get(), 0, std::move(facts));
}

Verdict LoadImage::explain(Call& call) {
  return explain_bytes(call, image_);
}

void LoadFile::check(Call& call) {
  call.record().compiles = 1;
  // Reading a pipe would take the bytes from the driver.
  struct stat status {};
  if (!path_ || stat(path_, &status) != 0 || !S_ISREG(status.st_mode)) return;
  auto bytes = support::read_file(path_);
  if (!bytes) return;
  bytes_ = std::move(*bytes);
  image_ = bytes_;
  call.record().compiles = formats::image_kind(image_) != ImageKind::cubin;
  if (formats::image_kind(image_) == ImageKind::ptx) return;  // a file needs no NUL
  if (Verdict verdict = rules::check_extent(call.name(), formats::measure_image(image_), image_.size())) {
    call.object(std::move(verdict->add("file", path_)));
  }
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
  const auto image = note_of<ImageFacts>(call, owner_kind_, owner_);
  for (size_t index = 0, count = count_filled(); index < count; ++index) {
    const uint64_t handle = kernels_.get(index);
    // If its module can have been unloaded unseen, the same handle may be another kernel now.
    const bool trusted = owner && owner->created.call;
    if (handle == 0 || (trusted && is_known_as(call, handle, kernels_.kind, owner_))) continue;
    // It belongs to its module's context, which need not be the current one.
    call.tracker().objects.add({call.new_life(), kernels_.kind, handle, owner ? owner->context : 0, owner_,
                                false, std::make_shared<KernelFacts>(name_ ? name_ : "", image)});
  }
}

Verdict GetKernels::explain(Call& call) {
  return explain_image(call, note_of<ImageFacts>(call, owner_kind_, owner_).get());
}

void GetInstance::update(Call& call) {
  const auto* live = call.thread().find_live(instance_.kind, instance_.get());
  if (live && live->parent == origin_) return;
  add_object(call, instance_.kind, instance_.get(), origin_, note_of<void>(call, origin_kind_, origin_));
}

void GetModuleOf::update(Call& call) {
  const uint64_t module = word(*module_);
  const auto function = call.tracker().objects.find(function_);
  const auto kernel = function ? call.tracker().objects.find(function->parent) : std::nullopt;
  if (!kernel || kernel->ended || kernel->kind != Kind::kernel || kernel->parent == 0)
    return note_returned(call, Kind::module, module);
  // It is the library's module for the function's context, and ends with either.
  if (is_known_as(call, module, Kind::module, kernel->parent)) return;
  call.tracker().objects.add({call.new_life(), Kind::module, module, function->context, kernel->parent, false,
                              note_of<void>(call, Kind::library, kernel->parent)});
}

void CreateLink::update(Call& call) {
  add_object(call, Kind::link, word(*link_), 0, std::make_shared<Signatures>());
}

void AddToLink::check(Call& call) {
  if (!data_.data() || data_.empty()) return;
  // The driver reads PTX up to its NUL, whatever the size says.
  const bool is_ptx = type_ == CU_JIT_INPUT_PTX;
  const std::string_view memory = readable_memory(data_.data());
  Verdict verdict;
  if (is_ptx && memory.find('\0') != std::string_view::npos && memory.size() < data_.size()) {
    data_ = memory;
  } else if (memory.size() < data_.size()) {
    verdict = rules::unreadable_argument(call.name(), "data", word(data_.data()), data_.size());
    data_ = {};
  } else if (is_ptx || type_ == CU_JIT_INPUT_CUBIN || type_ == CU_JIT_INPUT_FATBINARY) {
    verdict = rules::check_extent(
        call.name(), is_ptx ? measure_in_memory(memory) : formats::measure_image(memory), memory.size());
  }
  if (verdict) call.object(std::move(*verdict));
}

void AddToLink::update(Call& call) {
  const auto signatures = note_of<Signatures>(call, Kind::link, link_);
  if (signatures && type_ == CU_JIT_INPUT_PTX) signatures->merge(formats::kernel_signatures(data_));
}

Verdict AddToLink::explain(Call& call) {
  return explain_bytes(call, data_);
}

void CompleteLink::update(Call& call) {
  const auto signatures = note_of<Signatures>(call, Kind::link, link_);
  if (!signatures || signatures->empty() || !cubin_ || !size_) return;
  const std::string_view cubin(static_cast<const char*>(*cubin_), *size_);
  LinkedCubins::get().add(cubin.substr(0, formats::measure_image(cubin).size), *signatures);
}

}  // namespace rollcage::intercept::driver
