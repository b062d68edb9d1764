#include "clients/numba.hpp"

#include <fmt/core.h>

#include "clients/python/interpreter.hpp"
#include "findings/catalogue/clients.hpp"
#include "recorder/cpython.hpp"
#include "recorder/writer.hpp"

namespace rollcage::clients {
namespace {

// A function whose last parameter Numba may not know of.
struct Lengthened {
  const char* symbol;
  int parameters;
  // Once Numba has been caught at it: its name, and where in ctypes its calls return to.
  std::atomic<const std::string*> client = nullptr;
  std::atomic<const void*> caller = nullptr;
};

Lengthened get_device_v2{"cuCtxGetDevice_v2", 2};
Lengthened synchronize_v2{"cuCtxSynchronize_v2", 1};

bool is_in_numbas_wrapper() {
  const recorder::CPython& reader = *recorder::CPython::find();
  const auto frame = reader.innermost_frame();
  const auto code = frame ? reader.code(frame) : nullptr;
  return code && reader.text(reader.function(code)).ends_with("_cuda_api_call") &&
         reader.text(reader.file(code)).ends_with("numba/cuda/cudadrv/driver.py");
}

bool comes_short(Lengthened& function, const void* caller) {
  if (!is_in_numbas_wrapper()) return false;
  if (function.caller) return function.caller == caller;
  const python::Visit visit;
  static std::atomic<python::Object*> short_caller;
  if (!short_caller) short_caller = python::guest_function("numba_call", "short_caller");
  const python::Reference client(
      short_caller ? python::api().call(short_caller, "si", function.symbol, function.parameters) : nullptr);
  if (client.text().empty()) return false;
  function.client = new std::string(client.text());
  function.caller = caller;
  return true;
}

}  // namespace

std::optional<CUcontext> meant_context(const Host& host, std::string_view symbol, CUcontext given,
                                       const void* caller) noexcept try {
  static std::atomic_flag announced;
  if (!recorder::CPython::find()) return given;
  const support::Uncancellable uncancellable;
  Lengthened& function = symbol == get_device_v2.symbol ? get_device_v2 : synchronize_v2;
  if (python::api().minor == 0 || !comes_short(function, caller)) return given;
  const bool repair = host.repairs;
  if (repair ? announced.test_and_set() : host.is_live_context(reinterpret_cast<uint64_t>(given)))
    return repair ? nullptr : given;

  findings::Finding finding(findings::kNumbaContextArgument,
                            fmt::format("{} called {} without the context that it takes",
                                        *function.client.load(), function.symbol));
  finding.at.id = recorder::Writer::of_this_thread().site(__builtin_dwarf_cfa());
  finding.outcome = repair ? "the current context is passed in this call and in later ones"
                           : "not sent to the driver; returned CUDA_ERROR_INVALID_CONTEXT";
  if (!repair) finding.severity = findings::Severity::error;
  const bool refused = host.refuses(finding);
  host.report(std::move(finding));
  if (refused) return std::nullopt;
  return repair ? nullptr : given;
} catch (const std::exception&) {
  return given;
}

}  // namespace rollcage::clients
