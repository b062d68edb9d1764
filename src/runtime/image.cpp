#include "runtime/image.hpp"

#include "findings/catalogue/library.hpp"
#include "formats/cubin.hpp"
#include "formats/ptx.hpp"
#include "rules/images.hpp"
#include "runtime/access.hpp"
#include "runtime/checked_compile.hpp"
#include "support/path.hpp"
#include "support/text.hpp"

namespace rollcage::runtime::detail {
namespace {

using formats::ImageKind;

constexpr std::string_view kLoadCall = "Module";

std::string vetted_ptx(const ContextState& context, std::string ptx) {
  const settings::Settings settings = current_settings();
  const int version = driver.version;
  std::string log;
  CheckedCompile job(
      {compile::Family::driver, support::absolute_path(driver.path), {version / 1000, version % 1000 / 10}},
      context.ordinal, settings, log);
  compile::Compilation& service = job.service();
  auto reply = service.prepare({compile::Step::load, {}, {{std::nullopt, std::move(ptx), CU_JIT_INPUT_PTX}}});
  if (!reply && (service.suspect() || settings.isolate_driver_jit)) reply = service.isolate();
  if (reply) job.require_success(*reply);
  return service.job().calls.back().inputs[0].bytes;
}

}  // namespace

std::string vetted_image(const ContextState& context, std::string_view image) {
  std::string copy(image);
  const ImageKind kind = formats::image_kind(copy);
  if (kind == ImageKind::ptx) return vetted_ptx(context, copy.substr(0, copy.find('\0')));
  if (kind != ImageKind::cubin && kind != ImageKind::fatbin)
    fail({findings::kImageInvalid,
          "the " + support::exact_size(image.size()) + " given are no cubin, fatbin or PTX"});
  const formats::ImageExtent extent = formats::measure_image(copy);
  if (const auto verdict = rules::image_of(kLoadCall, copy).fault) fail(*verdict);
  if (const auto listed = formats::list_code(std::string_view(copy).substr(0, extent.size)); !listed)
    fail({findings::kImageInvalid, listed.error().message});
  return copy;
}

KernelTable kernels_in(std::string_view image) {
  KernelTable found;
  const ImageKind kind = formats::image_kind(image);
  if (kind == ImageKind::ptx) {
    for (const formats::PtxFunction& function : formats::read_ptx(image).functions) {
      if (function.kernel) found.emplace(function.name, ParameterBounds{.count = function.parameters.size()});
    }
  } else if (kind == ImageKind::cubin) {
    for (const formats::CubinSymbol& symbol : formats::cubin_symbols(image)) {
      if (symbol.kernel && symbol.parameter_bytes)
        found.emplace(symbol.name, ParameterBounds{.bytes = *symbol.parameter_bytes});
    }
  }
  return found;
}

void explain_load(CUresult result, std::string_view image, std::string_view log) {
  const rules::Verdict verdict = rules::explain_load(kLoadCall, result, image, queries());
  findings::Finding finding = verdict ? *verdict : call_failed(result, "cuModuleLoadDataEx");
  if (!verdict && (result == CUDA_ERROR_INVALID_PTX || result == CUDA_ERROR_INVALID_IMAGE))
    finding = {findings::kImageInvalid, finding.message};
  if (!log.empty()) finding.add("log", std::string(log));
  fail(std::move(finding), result);
}

}  // namespace rollcage::runtime::detail
