#include "intercept/jit/jit.hpp"

#include <cstring>
#include <map>
#include <set>

#include "compile/in_flight.hpp"
#include "cuda/queries.hpp"
#include "findings/catalogue/launches.hpp"
#include "formats/bytes.hpp"
#include "formats/image.hpp"
#include "formats/limits.hpp"
#include "inspect/defects.hpp"
#include "intercept/compilers/identity.hpp"
#include "intercept/compilers/reporting.hpp"
#include "intercept/guard/guard.hpp"
#include "support/guest.hpp"

namespace rollcage::intercept {
namespace {

using compile::Reply;
using compile::Step;

using cuda::Query;

bool devices_are_alike() {
  int count = 0;
  cuda::ask(cuda::real.cuDeviceGetCount, &count);
  for (int device = 1; device < count; ++device) {
    if (Query::architecture(device) != Query::architecture(0)) return false;
  }
  return true;
}

// Nothing if the driver is about to reject the call for want of a context or of cuInit.
std::optional<compile::Job> job_for(const LoadedLibrary& driver, bool needs_context) {
  CUdevice device = 0;
  if (cuda::ask(cuda::real.cuCtxGetDevice, &device) != CUDA_SUCCESS &&
      (needs_context || cuda::ask(cuda::real.cuDeviceGet, &device, 0) != CUDA_SUCCESS))
    return std::nullopt;
  const auto compiler = compiler_of(driver);
  if (!compiler) return std::nullopt;
  return compile::Job{.compiler = *compiler, .device = device};
}

// The PTX that the driver will compile, if the fatbin has no cubin for the device.
std::optional<std::string> ptx_to_compile(std::string_view fatbin, int sm) {
  const auto list = formats::list_code(fatbin);
  const formats::Code* best = nullptr;
  if (!list) return std::nullopt;
  for (const formats::Code& code : *list) {
    const auto [built_for, suffix] = code.architecture;
    const bool in_family = built_for / 10 == sm / 10;
    if (built_for > sm || (suffix == 'a' && built_for != sm) || (suffix == 'f' && !in_family)) continue;
    if (code.kind == formats::Code::Kind::cubin && in_family) return std::nullopt;
    if (code.kind == formats::Code::Kind::ptx && (!best || built_for > best->architecture.sm)) best = &code;
  }
  auto ptx = best ? formats::unpack(*best, formats::kLargestText) : support::Error{};
  return ptx ? std::optional(std::move(*ptx)) : std::nullopt;
}

// One load or one link.
class JitJob {
 public:
  JitJob(compile::Job job, JitOptions given)
      : options(std::move(given)),
        compilation_(std::move(job), user_settings(),
                     [this](findings::Finding finding, const compile::Job& about) {
                       publish(std::move(finding), about);
                     }),
        portable_(options.portable()) {}

  void create_link() { compilation_.defer({Step::create, options.as_text()}); }

  // The reply, from a worker or a refusal; or nothing, and then the call is to be made by in_process().
  std::optional<Reply> try_outside(compile::JobCall call, JitCaller& caller, bool portable) {
    caller_ = &caller;
    portable_ &= portable;
    if (auto refusal = compilation_.prepare(std::move(call))) return refusal;
    note_input();
    const bool accused = compiles_ && compile::InFlight::killed_a_process(cache_, input_);
    const bool wanted =
        compiles_ && (user_settings().isolate_driver_jit || compilation_.suspect() || accused);
    if (!isolated_ && !(wanted && portable_)) return std::nullopt;
    const size_t calls = compilation_.job().calls.size();
    std::optional<Reply> reply = compilation_.isolate();
    // Our own link lacks the inputs that went to the worker.
    if (!reply && isolated_) return Reply{CUDA_ERROR_JIT_COMPILER_NOT_FOUND};
    isolated_ = reply.has_value();
    if (accused && reply && compilation_.job().calls.size() == calls)
      compile::InFlight::forget_crash(cache_, input_);
    return reply;
  }

  CUresult in_process(const JitForward& forward) {
    std::optional<compile::InFlight> evidence;
    if (compiles_) evidence.emplace(cache_, input_, compilation_.job());
    const CUresult status = forward(replacement());
    evidence.reset();
    compilation_.conclude(status);
    return status;
  }

  const JitOptions options;
  std::string cubin;  // of an isolated link, which owns it

 private:
  void publish(findings::Finding finding, const compile::Job& about) {
    // The driver's own handlers explain that one.
    if (finding.rule == findings::kParameterLimit.id) return;
    if (finding.severity == findings::Severity::error) caller_->cause = finding;
    report_compile(std::move(finding), about, caller_->site);
  }

  const std::string* replacement() const {
    return compilation_.repaired() ? &compile::first_input(compilation_.job().calls.back()).bytes : nullptr;
  }

  // A call that adds PTX is known by that PTX, and the end of a link by all that it added.
  void note_input() {
    const compile::JobCall& call = compilation_.job().calls.back();
    const std::string& bytes = compile::first_input(call).bytes;
    if (call.step == Step::compile) {
      compiles_ = all_ptx_ != support::Digest{};
      input_ = all_ptx_;
    } else if ((compiles_ = formats::image_kind(bytes) == formats::ImageKind::ptx)) {
      input_ = support::digest(formats::until_nul(bytes));
      all_ptx_ = all_ptx_.then(input_.hex());
    }
  }

  JitCaller* caller_ = nullptr;  // during a call
  compile::Compilation compilation_;
  compile::Cache cache_{user_settings()};
  support::Digest input_;
  support::Digest all_ptx_;
  bool portable_;
  bool compiles_ = false;
  bool isolated_ = false;
};

struct JitState {
  support::ForkSafeMutex mutex;
  std::map<CUlinkState, std::shared_ptr<JitJob>> links;
  std::set<std::string> library_images;
};

std::shared_ptr<JitJob> find_link(CUlinkState link) {
  auto& state = support::forever<JitState>();
  const std::lock_guard lock(state.mutex);
  const auto entry = state.links.find(link);
  return entry == state.links.end() ? nullptr : entry->second;
}

// A program may promise that a library's image will last, and the driver then keeps no copy of ours.
const std::string* lasting(const std::string* image) {
  auto& state = support::forever<JitState>();
  const std::lock_guard lock(state.mutex);
  return image ? &*state.library_images.insert(*image).first : nullptr;
}

}  // namespace

CUresult jit_load(JitCaller& caller, LoadKind kind, std::string_view image, const JitOptions& options,
                  const JitForward& forward) {
  const formats::ImageKind format = formats::image_kind(image);
  const bool may_compile = format == formats::ImageKind::ptx || format == formats::ImageKind::fatbin;
  auto job = may_compile ? job_for(caller.driver, kind == LoadKind::module) : std::nullopt;
  if (!job) return forward(nullptr);
  auto ptx = format == formats::ImageKind::ptx ? std::optional(std::string(image.substr(0, image.find('\0'))))
                                               : ptx_to_compile(image, Query::architecture(job->device));
  if (!ptx) return forward(nullptr);
  ptx->push_back('\0');

  const JitForward load = [&](const std::string* bytes) {
    return forward(kind == LoadKind::library ? lasting(bytes) : bytes);
  };
  JitJob jit(std::move(*job), options);
  const auto reply = jit.try_outside(
      {Step::load, options.as_text(), {{std::nullopt, std::move(*ptx), CU_JIT_INPUT_PTX}}}, caller, true);
  if (!reply) return jit.in_process(load);
  auto status = static_cast<CUresult>(reply->status);
  if (status == CUDA_SUCCESS) {
    // A library serves every device. Where one cubin will not do, the PTX has at least been tried out.
    const auto cubin = reply->outputs.find("LinkedCubin");
    const bool fits = cubin != reply->outputs.end() && (kind == LoadKind::module || devices_are_alike());
    status = fits ? load(&cubin->second.bytes) : jit.in_process(load);
    if (status != CUDA_SUCCESS) return status;
  }
  options.deliver(*reply);
  return status;
}

void jit_link_created(const LoadedLibrary& driver, CUlinkState link, const JitOptions& options) {
  jit_link_destroyed(link);
  auto job = job_for(driver, false);
  if (!job) return;
  auto jit = std::make_shared<JitJob>(std::move(*job), options);
  jit->create_link();
  auto& state = support::forever<JitState>();
  const std::lock_guard lock(state.mutex);
  state.links.emplace(link, std::move(jit));
}

CUresult jit_link_add(JitCaller& caller, CUlinkState link, compile::Input input, const JitOptions& options,
                      const JitForward& forward) {
  const auto jit = find_link(link);
  if (!jit) return forward(nullptr);
  const auto reply =
      jit->try_outside({Step::add, options.as_text(), {std::move(input)}}, caller, options.portable());
  if (!reply) return jit->in_process(forward);
  jit->options.deliver(*reply);
  return static_cast<CUresult>(reply->status);
}

CUresult jit_link_complete(JitCaller& caller, CUlinkState link, void** cubin, size_t* size,
                           const JitForward& forward) {
  const auto jit = cubin ? find_link(link) : nullptr;
  if (!jit) return forward(nullptr);
  auto reply = jit->try_outside({Step::compile}, caller, true);
  if (!reply) return jit->in_process(forward);
  jit->options.deliver(*reply);
  if (reply->status == CUDA_SUCCESS) {
    if (jit->cubin.empty()) jit->cubin = std::move(reply->outputs["LinkedCubin"].bytes);
    *cubin = jit->cubin.data();
    if (size) *size = jit->cubin.size();
  }
  return static_cast<CUresult>(reply->status);
}

void jit_link_destroyed(CUlinkState link) {
  auto& state = support::forever<JitState>();
  std::unique_lock lock(state.mutex);
  const auto ended = state.links.extract(link);
  lock.unlock();
}

std::optional<std::string> repaired_name(const char* name) {
  if (!name || std::strlen(name) <= user_settings().limits.name) return std::nullopt;
  return inspect::shortened_name(name);
}

}  // namespace rollcage::intercept
