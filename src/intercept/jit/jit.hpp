#pragma once

#include <cuda.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "findings/finding.hpp"
#include "intercept/jit/options.hpp"
#include "intercept/loader/exports.hpp"

// PTX that is given to the driver. It is always repaired, checked and kept as evidence, but compiled in a
// worker only if there is cause, since the worker's context takes GPU memory.
namespace rollcage::intercept {

struct JitCaller {
  const LoadedLibrary& driver;
  uint64_t site;
  std::optional<findings::Finding> cause;  // set if an error was reported
};

// Makes the program's call in this process, on the given bytes or, if there are none, on its own.
using JitForward = std::function<CUresult(const std::string* replacement)>;

enum class LoadKind { module, library };

// `image` is whole and readable, of any kind.
CUresult jit_load(JitCaller& caller, LoadKind kind, std::string_view image, const JitOptions& options,
                  const JitForward& forward);

// After the driver has made the link, with its options as they were before.
void jit_link_created(const LoadedLibrary& driver, CUlinkState link, const JitOptions& options);
CUresult jit_link_add(JitCaller& caller, CUlinkState link, compile::Input input, const JitOptions& options,
                      const JitForward& forward);
CUresult jit_link_complete(JitCaller& caller, CUlinkState link, void** cubin, size_t* size,
                           const JitForward& forward);
void jit_link_destroyed(CUlinkState link);

// The name to try next when a lookup of `name` has found nothing, if a repair could have changed it.
std::optional<std::string> repaired_name(const char* name);

}  // namespace rollcage::intercept
