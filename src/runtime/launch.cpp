#include <fmt/core.h>

#include <algorithm>

#include "cuda/codes.hpp"
#include "findings/catalogue/launches.hpp"
#include "findings/catalogue/library.hpp"
#include "formats/ptx.hpp"
#include "rollcage/stream.hpp"
#include "rules/launches.hpp"
#include "runtime/access.hpp"
#include "runtime/block.hpp"
#include "runtime/module_state.hpp"
#include "support/text.hpp"

namespace rollcage::runtime {
namespace detail {

// The arguments of one launch, checked and in the form that the driver takes. The driver's own code pushes
// ours out of the processor's caches at every launch, so the usual way is short and straight.
class Arguments {
 public:
  [[gnu::always_inline]] Arguments(std::span<const Borrowed> given, const KernelState& kernel,
                                   StreamState& stream)
      : pass_(stream.gate) {
    const std::span sizes(kernel.parameter_sizes);
    if (given.size() != sizes.size()) refuse(given, kernel);
    if (given.size() > kUsual) [[unlikely]]
      make_room(given.size());
    for (size_t index = 0; index < given.size(); ++index) {
      if (size_of(given[index]) != sizes[index]) refuse(given, kernel);
      pointers_[index] = const_cast<void*>(resolve(given[index], index, stream));
    }
  }

  void** pointers() const { return pointers_; }
  void mark_queued() { pass_.leave(); }

 private:
  using Kind = Borrowed::Kind;
  static constexpr size_t kUsual = 16;  // so many need no allocation

  struct Unusual {
    std::vector<CUdeviceptr> addresses;
    std::vector<void*> pointers;
    std::vector<std::shared_ptr<Block>> held;  // views' blocks that the gate does not keep
  };

  static const Record& record_of(const Borrowed& argument) {
    return *static_cast<const Record*>(argument.object_);
  }

  static size_t size_of(const Borrowed& argument) {
    return argument.kind_ == Kind::record ? record_of(argument).bytes().size() : argument.size_;
  }

  [[gnu::always_inline]] const void* resolve(const Borrowed& argument, size_t index,
                                             const StreamState& stream) {
    Block* block = nullptr;
    size_t offset = 0;
    if (argument.kind_ == Kind::view) {
      const auto& range = *static_cast<const Range*>(argument.object_);
      offset = range.offset;
      if (range.home == &stream && pass_.enter() && !range.block.expired()) [[likely]] {
        block = range.unheld;
      } else {
        block = hold(range);
      }
    } else if (argument.kind_ == Kind::buffer) {
      block = Access::state(*static_cast<const Buffer*>(argument.object_)).get();
    } else if (argument.kind_ == Kind::record) [[unlikely]] {
      return record_of(argument).bytes().data();
    } else {
      return argument.kind_ == Kind::word ? &argument.word_ : argument.object_;
    }
    if (!block || block->is_released()) refuse_released(index);
    block->use_on(stream);
    addresses_[index] = block->address + offset;
    return &addresses_[index];
  }

  [[gnu::noinline]] Block* hold(const Range& range) {
    if (!unusual_) unusual_ = std::make_unique<Unusual>();
    if (unusual_->held.empty()) unusual_->held.reserve(kUsual);
    return (unusual_->held.emplace_back() = range.block.lock()).get();
  }

  [[gnu::noinline]] void make_room(size_t count) {
    unusual_ = std::make_unique<Unusual>();
    unusual_->addresses.resize(count);
    unusual_->pointers.resize(count);
    addresses_ = unusual_->addresses.data();
    pointers_ = unusual_->pointers.data();
  }

  [[noreturn, gnu::cold]] static void refuse_released(size_t index) {
    fail_released(fmt::format("argument {}", index + 1));
  }

  static findings::Finding mismatch(std::span<const Borrowed> given, const std::vector<size_t>& sizes) {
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

  [[noreturn, gnu::cold]] static void refuse(std::span<const Borrowed> given, const KernelState& kernel) {
    std::vector<std::string> sizes;
    sizes.reserve(kernel.parameter_sizes.size());
    for (const size_t size : kernel.parameter_sizes) sizes.push_back(std::to_string(size));
    fail(mismatch(given, kernel.parameter_sizes)
             .add("kernel", support::shown_name(*kernel.name))
             .add("takes",
                  sizes.empty() ? "nothing" : support::abbreviated(support::join(sizes, ", ")) + " bytes"));
  }

  std::unique_ptr<Unusual> unusual_;
  LaunchGate::Pass pass_;  // left before any hold is dropped
  std::array<CUdeviceptr, kUsual> usual_addresses_;
  std::array<void*, kUsual> usual_pointers_;
  CUdeviceptr* addresses_ = usual_addresses_.data();
  void** pointers_ = usual_pointers_.data();
};

namespace {

rules::LaunchShape shape_of(const Launch& launch) {
  return {{launch.grid.x, launch.grid.y, launch.grid.z},
          {launch.block.x, launch.block.y, launch.block.z},
          launch.shared_bytes,
          launch.cooperative};
}

[[noreturn, gnu::cold]] void explain_launch(CUresult result, const KernelState& kernel, const Launch& launch,
                                            StreamState& stream) {
  if (cuda::is_sticky(result)) stream.fail_after_fault(result, "Stream::launch", stream.kernels.checkpoint());
  const Current current(*kernel.module->context);
  const rules::LaunchUse use{"Stream::launch", *kernel.name, cuda::word(kernel.handle)};
  if (const auto verdict = rules::explain_launch(use, shape_of(launch), result, queries()))
    fail(*verdict, result);
  fail(call_failed(result, use.call).add("kernel", support::shown_name(*kernel.name)), result);
}

[[gnu::noinline]] void note_launch(StreamState& stream, const KernelState& kernel) {
  if (stream.kernels.add(kernel.name)) kernel.module->users.add(*stream.context, stream.lane, stream.handle);
  if (!stream.marks_each_kernel) return;
  const Current current(*stream.context);
  stream.kernels.mark(kernel.name, stream.handle);
}

}  // namespace
}  // namespace detail

Launch Kernel::cooperative(Launch::Dimensions block, uint32_t shared_bytes) const {
  const detail::Current current(*state_->module->context);
  Launch launch{.block = block, .shared_bytes = shared_bytes, .cooperative = true};
  state_->allow_shared(shared_bytes);
  const auto blocks =
      rules::largest_cooperative_grid({"Kernel::cooperative", name(), cuda::word(state_->handle)},
                                      detail::shape_of(launch), detail::queries());
  if (const auto* finding = std::get_if<findings::Finding>(&blocks)) detail::fail(*finding);
  if (const auto* error = std::get_if<CUresult>(&blocks))
    detail::fail_call(*error, "cuOccupancyMaxActiveBlocksPerMultiprocessor");
  launch.grid.x = std::get<uint64_t>(blocks);
  return launch;
}

void Stream::launch_borrowed(const Kernel& kernel, const Launch& shape,
                             std::span<const detail::Borrowed> arguments) const {
  detail::StreamState& stream = *state_;
  const detail::KernelState& code = *detail::Access::state(kernel);
  const detail::Current current(*stream.context, detail::Need::stream);
  detail::require_same_context("a kernel", *code.module->context, *stream.context);
  detail::Arguments checked(arguments, code, stream);
  if (shape.shared_bytes > 0) [[unlikely]]
    code.allow_shared(shape.shared_bytes);

  const auto& [grid, block, shared_bytes, cooperative] = shape;
  const CUresult result =
      __builtin_expect(cooperative, false)
          ? cuda::real.cuLaunchCooperativeKernel(code.handle, grid.x, grid.y, grid.z, block.x, block.y,
                                                 block.z, shared_bytes, stream.handle, checked.pointers())
          : cuda::real.cuLaunchKernel(code.handle, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                      shared_bytes, stream.handle, checked.pointers(), nullptr);
  checked.mark_queued();
  if (result != CUDA_SUCCESS) detail::explain_launch(result, code, shape, stream);

  if (stream.marks_each_kernel || !stream.kernels.has_recent(code.name)) [[unlikely]]
    detail::note_launch(stream, code);
}

void Stream::launch_list(const Kernel& kernel, const Launch& shape,
                         std::span<const Argument> arguments) const {
  std::vector<detail::Borrowed> borrowed;
  borrowed.reserve(arguments.size());
  for (const Argument& argument : arguments) borrowed.push_back(argument.borrowed_);
  launch_borrowed(kernel, shape, borrowed);
}

}  // namespace rollcage::runtime
