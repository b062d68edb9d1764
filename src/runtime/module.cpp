#include "rollcage/module.hpp"

#include "findings/catalogue/library.hpp"
#include "inspect/defects.hpp"
#include "runtime/access.hpp"
#include "runtime/image.hpp"
#include "runtime/module_state.hpp"
#include "support/text.hpp"

namespace rollcage::runtime {
namespace detail {
namespace {

[[noreturn]] void fail_not_found(const ModuleState& module, std::string_view symbol) {
  std::vector<std::string> names;
  names.reserve(module.kernels.size());
  for (const auto& [name, bounds] : module.kernels) names.push_back(name);
  findings::Finding finding(findings::kKernelNotFound, "the module has no kernel " + in_quotes(symbol));
  if (!names.empty()) finding.add("it has", support::abbreviated(support::join(names, ", "), 600));
  fail(std::move(finding), CUDA_ERROR_NOT_FOUND);
}

}  // namespace

ModuleState::ModuleState(std::shared_ptr<ContextState> owner, std::string_view image)
    : context(std::move(owner)) {
  const Current current(*context);
  context->collect();
  const std::string vetted = vetted_image(*context, image);
  kernels = kernels_in(vetted);
  std::string log(8192, '\0');
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log.data(), reinterpret_cast<void*>(log.size())};
  if (const CUresult result = cuda::real.cuModuleLoadDataEx(&handle, vetted.c_str(), 2, options, values))
    explain_load(result, vetted, log.substr(0, log.find('\0')));
}

ModuleState::~ModuleState() {
  release_in(*context, [&] {
    users.hand_over(context->janitor);
    context->retire([module = handle] { cuda::real.cuModuleUnload(module); });
  });
}

KernelState::KernelState(std::shared_ptr<ModuleState> owner, std::string_view symbol)
    : module(std::move(owner)), name(std::make_shared<const std::string>(symbol)) {
  const Current current(*module->context);
  const auto& known = module->kernels;
  // A repair may have shortened it.
  const std::string shortened = inspect::shortened_name(symbol);
  const std::string& loaded_as = !known.contains(symbol) && known.contains(shortened) ? shortened : *name;
  if (symbol.empty() || symbol.find('\0') != symbol.npos) fail_not_found(*module, symbol);
  const CUresult found = cuda::real.cuModuleGetFunction(&handle, module->handle, loaded_as.c_str());
  if (found == CUDA_ERROR_NOT_FOUND) fail_not_found(*module, symbol);
  check(found, "cuModuleGetFunction");

  // The driver tells the count only by failing past the end, which compute-sanitizer would report. So the
  // questions stop at the last, where the image says which that is.
  const auto listed = known.find(loaded_as);
  const ParameterBounds bounds = listed == known.end() ? ParameterBounds() : listed->second;
  for (size_t offset = 0, size = 0; parameter_sizes.size() < bounds.count && offset + size < bounds.bytes;) {
    const CUresult result = cuda::real.cuFuncGetParamInfo(handle, parameter_sizes.size(), &offset, &size);
    if (result == CUDA_ERROR_INVALID_VALUE) break;
    check(result, "cuFuncGetParamInfo");
    parameter_sizes.push_back(size);
  }
}

// Always to the most, so that two threads or two Kernels of one function never lower it for each other.
void KernelState::allow_shared(uint32_t bytes) const {
  if (bytes <= shared_allowed_) return;
  const Current current(*module->context);
  const auto attribute = [&](CUfunction_attribute which) {
    return static_cast<int>(cuda::Query::kernel_attribute(which, cuda::word(handle), false));
  };
  int allowed = attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  const int most = static_cast<int>(cuda::Query::device_attribute(
                       CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, module->context->device)) -
                   attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  if (std::cmp_greater(bytes, allowed) && most > allowed) {
    check(cuda::real.cuFuncSetAttribute(handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most),
          "cuFuncSetAttribute");
    allowed = most;
  }
  shared_allowed_ = allowed;
}

}  // namespace detail

Module::Module(const Context& context, std::string_view image)
    : state_(std::make_shared<detail::ModuleState>(detail::Access::state(context).shared(), image)) {}

Kernel::Kernel(const Module& module, std::string_view name)
    : state_(std::make_shared<detail::KernelState>(detail::Access::state(module).shared(), name)) {}

const std::string& Kernel::name() const {
  return *state_->name;
}

std::span<const size_t> Kernel::parameter_sizes() const {
  return state_->parameter_sizes;
}

}  // namespace rollcage::runtime
