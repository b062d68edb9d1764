#include "clients/numba.hpp"

#include <cuda.h>
#include <fmt/core.h>

#include <optional>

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
  std::atomic<const Host*> host = nullptr;
  std::atomic<void*> hook = nullptr;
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

// For a context other than null: the one to pass on, or nothing if the call is refused.
[[gnu::noinline]] std::optional<CUcontext> meant_context(Lengthened& function, CUcontext given,
                                                         const void* caller) noexcept try {
  static std::atomic_flag announced;
  const support::Uncancellable uncancellable;
  if (!comes_short(function, caller)) return given;
  const Host& host = *function.host;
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

template <Lengthened& Function, class... Others>
[[gnu::hot]] CUresult lengthened_hook(Others... others, CUcontext context) {
  // Null means the current context, and cudart passes it several times for each launch.
  if (context) [[unlikely]] {
    const auto meant = meant_context(Function, context, __builtin_return_address(0));
    if (!meant) return CUDA_ERROR_INVALID_CONTEXT;
    context = *meant;
  }
  return reinterpret_cast<CUresult (*)(Others..., CUcontext)>(Function.hook.load())(others..., context);
}

}  // namespace

void* hook_for_numba(const Host& host, std::string_view symbol, void* hook) {
  const bool gets_device = symbol == get_device_v2.symbol;
  if ((!gets_device && symbol != synchronize_v2.symbol) || python::api().minor == 0) return hook;
  Lengthened& function = gets_device ? get_device_v2 : synchronize_v2;
  function.host = &host;
  function.hook = hook;
  const decltype(&cuCtxGetDevice_v2) get_device = lengthened_hook<get_device_v2, CUdevice*>;
  const decltype(&cuCtxSynchronize_v2) synchronize = lengthened_hook<synchronize_v2>;
  return gets_device ? reinterpret_cast<void*>(get_device) : reinterpret_cast<void*>(synchronize);
}

}  // namespace rollcage::clients
