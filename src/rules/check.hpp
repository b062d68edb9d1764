#pragma once

#include <span>

#include "rules/evidence.hpp"
#include "rules/queries.hpp"
#include "tracker/thread_cache.hpp"

// What goes into a rule, and what comes out.
namespace rollcage::rules {

using tracker::Kind;

struct Parameter {
  enum class Use : uint8_t { value, handle, handles, returned_handle, device_address, function, jit_options };
  // Of a pointer that the driver follows.
  struct Pointee {
    uint16_t size = 0;  // of an element, or of as much of a lone structure as is checked
    bool is_written = false;
    int8_t count = -1;  // of an array: the parameter that is its length, or points to that
    uint8_t fewer = 0;  // it has so many elements less
  };

  const char* name;
  Use use;
  Kind kind = Kind::context;  // of a handle
  Pointee pointee;
};

// What the table says of an entry point.
struct Signature {
  const char* name;  // with no suffix, as users know it
  std::span<const Parameter> parameters;
  uint32_t handles = 0;   // a bit for each parameter that is one
  uint32_t pointers = 0;  // and for each that has a pointee
  CUresult refusal = CUDA_ERROR_INVALID_VALUE;
  bool launches = false;
  // Failures that correct programs cause on purpose.
  std::span<const CUresult> probes;
  bool every_failure_is_probe = false;
  bool asks_after_context = false;  // whether it still exists
};

// One call, as a value.
struct CallFacts {
  const Signature& signature;
  std::span<const uint64_t> arguments;
  uint64_t started = 0;  // support::ticks()
  uint64_t return_address = 0;
  uint64_t site = 0;
  uint64_t stream = 0;          // as the tracker knows it; 0 for none
  uint64_t drivers_stream = 0;  // as the driver does
  uint64_t context = 0;         // that of its stream or event; 0 for the thread's
  CUresult result = CUDA_SUCCESS;

  std::string_view name() const { return signature.name; }
};

// All else that a rule may look at.
struct World {
  const tracker::Tracker& tracker;
  tracker::ThreadCache& thread;
  const Queries& queries;
  bool strict = false;
  // Whether a finding that is made before a call stops that call.
  bool (*refuses)(const Finding&) = [](const Finding& finding) {
    return finding.severity == findings::Severity::error;
  };
};

// The verdict on a call that is about to be made. Rules add to it, and the caller acts on it.
struct Check {
  Check(const CallFacts& about, const World& within) : call(about), world(within) {}

  // Returns whether the call may go on.
  bool warn_or_refuse(Finding finding) { return warn_or_refuse(std::move(finding), call.signature.refusal); }
  bool warn_or_refuse(Finding finding, CUresult code) {
    if (world.refuses(finding)) refusal = code;
    findings.push_back(std::move(finding));
    return !refusal;
  }

  bool can_read(const void* pointer, uint64_t size) const {
    return world.thread.arguments.can_read(pointer, size, call.started);
  }

  const CallFacts& call;
  const World& world;

  std::vector<Finding> findings;
  std::optional<CUresult> refusal;  // the last finding, if there is any, is its cause
  bool met_unknown_handle = false;
  // The handle of a kernel that the driver no longer describes as we do.
  uint64_t stale_kernel = 0;
};

}  // namespace rollcage::rules
