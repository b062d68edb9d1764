#include <fmt/core.h>

#include <cstring>
#include <deque>

#include "compile/driver_options.hpp"
#include "compile/engine.hpp"
#include "cuda/driver.hpp"
#include "formats/bytes.hpp"

namespace rollcage::compile {
namespace {

using cuda::ask;
using cuda::real;

// The arrays that the driver takes, with log buffers of our own. It writes to them until the link is over.
class OptionArrays {
 public:
  explicit OptionArrays(const std::vector<std::string>& options) {
    for (const std::string& option : options) {
      const auto name =
          static_cast<unsigned>(formats::leading_number(option).value_or(CU_JIT_NUM_OPTIONS) & 0xffff);
      const uint64_t value = formats::leading_number(option.substr(option.find('=') + 1)).value_or(0);
      if (!is_portable_jit_option(name)) continue;
      if (name == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES) {
        add_log(CU_JIT_INFO_LOG_BUFFER, name, value, info_);
      } else if (name == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
        add_log(CU_JIT_ERROR_LOG_BUFFER, name, value, errors_);
      } else if (name != CU_JIT_INFO_LOG_BUFFER && name != CU_JIT_ERROR_LOG_BUFFER) {
        add(name, value);
      }
    }
  }

  unsigned count() const { return names_.size(); }
  CUjit_option* names() { return reinterpret_cast<CUjit_option*>(names_.data()); }
  void** values() { return reinterpret_cast<void**>(values_.data()); }

  void copy_results(Reply& reply) const {
    if (!info_.empty()) reply.outputs["InfoLog"].bytes = formats::until_nul(info_);
    if (!errors_.empty()) reply.outputs["ErrorLog"].bytes = formats::until_nul(errors_);
    for (size_t index = 0; index < count(); ++index)
      reply.outputs[jit_option_output(names_[index])].size = values_[index];
  }

 private:
  void add(unsigned name, uint64_t value) {
    names_.push_back(name);
    values_.push_back(value);
  }
  void add_log(unsigned buffer_name, unsigned size_name, uint64_t size, std::string& buffer) {
    if (!buffer.empty()) return;
    buffer.resize(std::min<uint64_t>(size, 64 << 20) + 1);
    add(buffer_name, reinterpret_cast<uint64_t>(buffer.data()));
    add(size_name, buffer.size() - 1);
  }

  std::vector<unsigned> names_;
  std::vector<uint64_t> values_;
  std::string info_;
  std::string errors_;
};

// It lives in a worker, whose exit releases what it made.
class DriverEngine final : public Engine {
 public:
  void* handle() const override { return link_; }

  Reply run(const JobCall& call) override {
    if (call.step == Step::load) return load(call);
    Reply reply;
    OptionArrays& options = options_.emplace_back(call.options);
    const Input& input = first_input(call);
    if (call.step == Step::create) {
      reply.status = ask(real.cuLinkCreate_v2, options.count(), options.names(), options.values(), &link_);
    } else if (call.step == Step::add) {
      reply.status = add(input, options);
    } else if (call.step == Step::add_file) {
      reply.status = ask(real.cuLinkAddFile_v2, link_, static_cast<CUjitInputType>(input.type),
                         name_or_null(input), options.count(), options.names(), options.values());
    } else {
      complete(reply);
    }
    options_.front().copy_results(reply);
    return reply;
  }

 private:
  int add(const Input& input, OptionArrays& options) const {
    return ask(real.cuLinkAddData_v2, link_, static_cast<CUjitInputType>(input.type),
               const_cast<char*>(input.bytes.data()), input.bytes.size(), name_or_null(input),
               options.count(), options.names(), options.values());
  }

  void complete(Reply& reply) const {
    void* cubin = nullptr;
    size_t size = 0;
    reply.status = ask(real.cuLinkComplete, link_, &cubin, &size);
    if (reply.status == 0) reply.outputs["LinkedCubin"].bytes.assign(static_cast<const char*>(cubin), size);
  }

  // The driver gives out no module's code, so the status and logs come from a load and the code from a link.
  Reply load(const JobCall& call) {
    OptionArrays& options = options_.emplace_back(call.options);
    CUmodule module = nullptr;
    Reply reply{ask(real.cuModuleLoadDataEx, &module, first_input(call).bytes.c_str(), options.count(),
                    options.names(), options.values())};
    options.copy_results(reply);
    if (reply.status != 0) return reply;
    OptionArrays& again = options_.emplace_back(call.options);
    OptionArrays none({});
    Reply linked;
    if (ask(real.cuLinkCreate_v2, again.count(), again.names(), again.values(), &link_) == 0 &&
        add(first_input(call), none) == 0) {
      complete(linked);
    }
    reply.outputs.merge(linked.outputs);
    return reply;
  }

  CUlinkState link_ = nullptr;
  std::deque<OptionArrays> options_;
};

}  // namespace

support::Result<std::unique_ptr<Engine>> make_driver_engine(Library library, const Job& job) {
  cuda::use_driver([&](const char* symbol) { return library.find(symbol); });
  CUdevice device = 0;
  CUcontext context = nullptr;
  int status = ask(real.cuInit, 0);
  if (status == 0) status = ask(real.cuDeviceGet, &device, job.device);
  if (status == 0) status = ask(real.cuDevicePrimaryCtxRetain, &context, device);
  if (status == 0) status = ask(real.cuCtxSetCurrent, context);
  if (status != 0) return support::Error{fmt::format("the worker got no context (CUDA error {})", status)};
  return std::unique_ptr<Engine>(std::make_unique<DriverEngine>());
}

}  // namespace rollcage::compile
