#include "intercept/driver/launches.hpp"

#include "clients/cuda_runtime.hpp"
#include "intercept/driver/guarded_memory.hpp"
#include "intercept/driver/nodes.hpp"
#include "intercept/guard/guard.hpp"
#include "recorder/store.hpp"
#include "rules/handles.hpp"
#include "rules/pointers.hpp"
#include "support/text.hpp"

namespace rollcage::intercept::driver {
namespace {

[[gnu::cold]] void prepare_kernel(KernelFacts& facts, uint64_t handle, bool of_library, uint64_t caller) {
  const KernelFacts::Description description{Query::kernel_name(handle, of_library),
                                             Query::kernel_parameters(handle, of_library)};
  facts.prepare(description, clients::caller_is_library(caller), [&](const std::string& name) {
    if (const uint64_t frame =
            Query::kernel_attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, handle, of_library)) {
      recorder::note_kernel(name, recorder::NoteKind::frame,
                            "has a frame of " + support::exact_size(frame) + " a thread");
    }
    return recorder::intern_kernel_name(name);
  });
}

}  // namespace

rules::KernelCall read_kernel_call(Call& call, uint64_t function, void* const* array, void* const* extra) {
  const auto* live = call.thread().find_live(Kind::function, function);
  const Kind kind = live ? live->kind : Kind::function;
  auto facts = live ? std::static_pointer_cast<KernelFacts>(live->note) : nullptr;
  if (facts && !facts->is_prepared())
    prepare_kernel(*facts, function, kind == Kind::kernel, call.return_address());
  return {function, kind, std::move(facts), array, extra, call.thread().arguments, call.record().started};
}

void note_function(Call& call, const rules::KernelCall& kernel) {
  if (kernel.kernel()->function != 0) return;
  auto* function = reinterpret_cast<CUfunction>(kernel.handle());
  // In any other context, asking would load it there.
  if (kernel.kind() == Kind::function ||
      (call.entry().role == recorder::Role::launch && call.context() == Query::current_context() &&
       ask(real.cuKernelGetFunction, &function, reinterpret_cast<CUkernel>(function)) == CUDA_SUCCESS)) {
    kernel.kernel()->function = word(function);
  }
}

void Launch::record(Call& call) {
  kernel_ = read_kernel_call(call, function_, array_, extra_);
  if (!kernel_.kernel()) return;
  recorder::CallRecord& record = call.record();
  call.set_kernel(function_);
  record_shape(shape_, record.launch);
  record_kernel(*kernel_.kernel(), record);
  if (!kernel_.walk(false, KeptPointers(record.launch)) && !kernel_.kernel()->layout().parameters.empty())
    record.launch.partial = 1;
}

void Launch::check(Check& check) const {
  kernel_.check_readable(check);
  kernel_.check_pointers(check);
}

std::optional<CUresult> Launch::forward(Call& call) {
  const std::vector<void*> arguments = call.guarded() ? kernel_.argument_addresses() : std::vector<void*>();
  if (!arguments.empty()) {
    call.guarded()->ledger().note_launch({kernel_.shared_kernel(), arguments.data(),
                                          GuardedMemory::stream_of(call.context(), call.stream()),
                                          call.record().site, call.record().started, call.is_captured()});
  }
  return std::nullopt;
}

void Launch::update(Call& call) {
  if (kernel_.kernel()) note_function(call, kernel_);
  if (kernel_.kernel() && !kernel_.kernel()->was_launched.exchange(true)) {
    if (Verdict verdict =
            rules::check_local_reservation(kernel_.use(call.facts()), call.thread().world.queries)) {
      verdict->at.id = call.record().site;
      verdict->outcome = "launched; that memory is held until the context ends";
      report(std::move(*verdict));
    }
  }
  if (call.is_captured() && !device_can_change_)
    NewNode(call, Node::Type::kernel, call.context()).kernel(function_, kernel_.packed_arguments()).capture();
}

void ConfiguredLaunch::record(Call& call) {
  if (!call.can_read(config_, sizeof *config_)) return;
  call.set_stream(word(config_->hStream));
  shape_ = shape_of(*config_);
  if (!options().empty() && !call.can_read(config_->attrs, options().size_bytes())) return;
  for (const CUlaunchAttribute& option : options()) add_to_shape(option, shape_);
  Launch::record(call);
}

void ConfiguredLaunch::check(Check& check) const {
  if (!rules::check_readable(check, config_, sizeof *config_, "config") ||
      !rules::check_handle(check, Kind::stream, config_->hStream, "hStream") ||
      (!options().empty() &&
       !rules::check_readable(check, config_->attrs, options().size_bytes(), "attrs"))) {
    return;
  }
  for (const CUlaunchAttribute& option : options()) {
    if (!rules::check_handle(check, Kind::event, event_of(option), "attrs")) return;
  }
  Launch::check(check);
}

// A launch can record events, through which other streams join its capture.
void ConfiguredLaunch::update(Call& call) {
  device_can_change_ = std::ranges::any_of(options(), hands_over_to_device);
  Launch::update(call);
  for (const CUlaunchAttribute& option : options()) {
    if (CUevent event = event_of(option)) call.tracker().captures.record(word(event), call.stream());
  }
}

void AskAboutLaunch::check(Check& check) const {
  if (!config_ || !check.can_read(config_, sizeof *config_)) return;
  if (!is_special(Kind::stream, word(config_->hStream)))
    rules::check_readable(check, config_->hStream, 1, "hStream");
  if (config_->numAttrs > 0 && !check.refusal)
    rules::check_readable(check, config_->attrs, config_->numAttrs * sizeof *config_->attrs, "attrs");
}

void MultiDeviceLaunch::record(Call& call) {
  if (launches_.empty() || !call.can_read(launches_.data(), launches_.size_bytes())) return;
  for (const CUDA_LAUNCH_PARAMS& launch : launches_)
    kernels_.push_back(read_kernel_call(call, word(launch.function), launch.kernelParams, nullptr));
}

void MultiDeviceLaunch::check(Check& check) const {
  if (launches_.empty() ||
      !rules::check_readable(check, launches_.data(), launches_.size_bytes(), "launchParamsList"))
    return;
  for (size_t index = 0; index < kernels_.size() && !check.refusal; ++index) {
    if (rules::check_handle(check, Kind::stream, launches_[index].hStream, "hStream") &&
        rules::check_handle(check, Kind::function, launches_[index].function, "function")) {
      kernels_[index].check_readable(check);
    }
  }
}

}  // namespace rollcage::intercept::driver
