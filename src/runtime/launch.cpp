#include <fmt/core.h>

#include <algorithm>

#include "findings/catalogue/launches.hpp"
#include "findings/catalogue/library.hpp"
#include "formats/ptx.hpp"
#include "rollcage/stream.hpp"
#include "rules/launches.hpp"
#include "rules/sticky.hpp"
#include "runtime/access.hpp"
#include "runtime/block.hpp"
#include "runtime/module_state.hpp"
#include "support/text.hpp"

namespace rollcage::runtime {
namespace detail {

// The arguments of one launch, checked and in the form that the driver takes.
class Arguments {
 public:
  Arguments(std::span<const Argument> given, const KernelState& kernel, const StreamState& stream) {
    const std::vector<size_t>& sizes = kernel.parameter_sizes;
    if (!std::ranges::equal(given, sizes, {}, size_of)) [[unlikely]]
      refuse(given, kernel);
    CUdeviceptr* addresses = addresses_.data();
    if (given.size() > kUsual) [[unlikely]] {
      many_ = std::make_unique<Many>(given.size());
      addresses = many_->addresses.data();
    }
    void** const out = pointers();
    for (size_t index = 0; index < given.size(); ++index)
      out[index] = const_cast<void*>(resolve(given[index], index, addresses[index], stream));
  }

  void** pointers() { return many_ ? many_->pointers.data() : pointers_.data(); }

 private:
  using Kind = Argument::Kind;
  static constexpr size_t kUsual = 16;  // so many need no allocation

  struct Many {
    explicit Many(size_t count) : addresses(count), pointers(count) { held.reserve(count); }
    std::vector<CUdeviceptr> addresses;
    std::vector<void*> pointers;
    std::vector<std::shared_ptr<Block>> held;
  };

  // Keeps views' blocks against a release on another thread. Places that are not used cost nothing.
  class Holds {
   public:
    Holds() {}
    Holds(const Holds&) = delete;
    ~Holds() { std::destroy_n(blocks_, count_); }
    void push_back(std::shared_ptr<Block> block) { std::construct_at(&blocks_[count_++], std::move(block)); }

   private:
    size_t count_ = 0;
    union {
      std::shared_ptr<Block> blocks_[kUsual];
    };
  };

  static const Record& record_of(const Argument& argument) {
    return *static_cast<const Record*>(argument.object_);
  }

  static size_t size_of(const Argument& argument) {
    return argument.kind_ == Kind::record ? record_of(argument).bytes().size() : argument.size_;
  }

  const void* resolve(const Argument& argument, size_t index, CUdeviceptr& address,
                      const StreamState& stream) {
    Block* block = nullptr;
    size_t offset = 0;
    switch (argument.kind_) {
      case Kind::word: return &argument.word_;
      case Kind::bytes: return argument.object_;
      case Kind::record: return record_of(argument).bytes().data();
      case Kind::buffer: block = Access::state(*static_cast<const Buffer*>(argument.object_)).get(); break;
      case Kind::view:
        const auto& range = *static_cast<const Range*>(argument.object_);
        std::shared_ptr<Block> held = try_hold(range);
        block = held.get();
        many_ ? many_->held.push_back(std::move(held)) : holds_.push_back(std::move(held));
        offset = range.offset;
    }
    if (!block) [[unlikely]]
      refuse_released(index);
    block->use_on(stream);
    address = block->address + offset;
    return &address;
  }

  [[noreturn, gnu::cold]] static void refuse_released(size_t index) {
    fail_released(fmt::format("argument {}", index + 1));
  }

  static findings::Finding mismatch(std::span<const Argument> given, const std::vector<size_t>& sizes) {
    for (size_t index = 0; index < given.size(); ++index) {
      if (size_of(given[index]) <= formats::kMostParameterBytes) continue;
      return findings::Finding(findings::kParameterLimit,
                               fmt::format("argument {} is {} by value, and a launch can carry at most {}",
                                           index + 1, support::exact_size(size_of(given[index])),
                                           support::exact_size(formats::kMostParameterBytes)));
    }
    if (given.size() != sizes.size()) {
      return {
          findings::kArgumentMismatch,
          fmt::format("the number of arguments is {}, and the kernel takes {}", given.size(), sizes.size())};
    }
    const size_t index = std::ranges::mismatch(given, sizes, {}, size_of).in1 - given.begin();
    return {findings::kArgumentMismatch,
            fmt::format("argument {} is {}, and its parameter is {}", index + 1,
                        support::exact_size(size_of(given[index])), support::exact_size(sizes[index]))};
  }

  [[noreturn, gnu::cold]] static void refuse(std::span<const Argument> given, const KernelState& kernel) {
    std::vector<std::string> sizes;
    sizes.reserve(kernel.parameter_sizes.size());
    for (const size_t size : kernel.parameter_sizes) sizes.push_back(std::to_string(size));
    fail(mismatch(given, kernel.parameter_sizes)
             .add("kernel", support::shown_name(*kernel.name))
             .add("takes",
                  sizes.empty() ? "nothing" : support::abbreviated(support::join(sizes, ", ")) + " bytes"));
  }

  std::unique_ptr<Many> many_;
  std::array<CUdeviceptr, kUsual> addresses_;
  std::array<void*, kUsual> pointers_;
  Holds holds_;
};

namespace {

rules::LaunchShape shape_of(const Launch& launch) {
  return {{launch.grid.x, launch.grid.y, launch.grid.z},
          {launch.block.x, launch.block.y, launch.block.z},
          launch.shared_bytes,
          launch.cooperative};
}

rules::LaunchLimits limits_of(const KernelState& kernel) {
  return rules::ask_for_limits(
      [&](CUdevice_attribute name) { return kernel.module->context->attribute(name); },
      [&](CUfunction_attribute name) { return kernel.attribute(name); });
}

// For a shape that check_shape has passed.
int resident_blocks(const KernelState& kernel, const Launch& launch) {
  int blocks = 0;
  const auto threads = static_cast<int>(launch.block.x * launch.block.y * launch.block.z);
  check(driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel.handle, threads,
                                                           launch.shared_bytes),
        "cuOccupancyMaxActiveBlocksPerMultiprocessor");
  return blocks;
}

[[noreturn, gnu::cold]] void explain_launch(CUresult result, const KernelState& kernel, const Launch& launch,
                                            StreamState& stream) {
  if (rules::is_sticky(result)) stream.fail_after_fault(result, "Stream::launch", stream.ledger.checkpoint());
  const Current current(*kernel.module->context);
  const rules::LaunchUse use{"Stream::launch", *kernel.name};
  rules::LaunchLimits limits = limits_of(kernel);
  size_t total = 0;
  driver.cuMemGetInfo(&limits.free_bytes, &total);
  rules::Verdict verdict = rules::check_shape(use, shape_of(launch), limits);
  if (!verdict && result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE) {
    limits.multiprocessor_blocks = resident_blocks(kernel, launch);
    verdict = rules::cooperative_grid_too_large(use, shape_of(launch), limits);
  }
  if (!verdict) verdict = rules::check_frame(use, limits, result == CUDA_ERROR_OUT_OF_MEMORY);
  if (verdict) fail(*verdict, result);
  fail(call_failed(result, use.call).add("kernel", support::shown_name(*kernel.name)), result);
}

[[gnu::noinline]] void note_launch(StreamState& stream, const KernelState& kernel) {
  if (stream.ledger.add(kernel.name)) kernel.module->users.add(*stream.context, stream.lane, stream.handle);
  if (!stream.marks_each_kernel) return;
  const Current current(*stream.context);
  stream.ledger.mark(kernel.name, stream.handle);
}

}  // namespace
}  // namespace detail

Launch Kernel::cooperative(Launch::Dimensions block, uint32_t shared_bytes) const {
  const detail::Current current(*state_->module->context);
  Launch launch{.block = block, .shared_bytes = shared_bytes, .cooperative = true};
  state_->allow_shared(shared_bytes);
  const rules::LaunchUse use{"Kernel::cooperative", name()};
  const rules::LaunchLimits limits = detail::limits_of(*state_);
  if (const auto verdict = rules::check_shape(use, detail::shape_of(launch), limits)) detail::fail(*verdict);
  const int blocks = detail::resident_blocks(*state_, launch);
  if (blocks == 0) detail::fail(rules::cooperative_grid_too_large(use, detail::shape_of(launch), limits));
  launch.grid.x = blocks * limits.multiprocessors;
  return launch;
}

void Stream::launch_list(const Kernel& kernel, const Launch& shape,
                         std::span<const Argument> arguments) const {
  detail::StreamState& stream = *state_;
  const detail::KernelState& code = *detail::Access::state(kernel);
  const detail::Current current(*stream.context, detail::Need::stream);
  detail::require_same_context("a kernel", *code.module->context, *stream.context);
  detail::Arguments checked(arguments, code, stream);
  if (shape.shared_bytes > 0) code.allow_shared(shape.shared_bytes);

  const auto& [grid, block, shared_bytes, cooperative] = shape;
  const CUresult result =
      cooperative
          ? detail::driver.cuLaunchCooperativeKernel(code.handle, grid.x, grid.y, grid.z, block.x, block.y,
                                                     block.z, shared_bytes, stream.handle, checked.pointers())
          : detail::driver.cuLaunchKernel(code.handle, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                          shared_bytes, stream.handle, checked.pointers(), nullptr);
  if (result != CUDA_SUCCESS) detail::explain_launch(result, code, shape, stream);

  if (stream.marks_each_kernel || !stream.ledger.has_recent(code.name)) detail::note_launch(stream, code);
}

}  // namespace rollcage::runtime
