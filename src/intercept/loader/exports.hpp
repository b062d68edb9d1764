#pragma once

#include <cstddef>
#include <cstdint>
#include <ctime>

#include "support/file_identity.hpp"

// The contract between the auditor, which is in every process, and the guard, which it loads at the first
// call into one of NVIDIA's libraries.
namespace rollcage::intercept {

enum class LibraryKind : uint8_t { driver, nvvm, nvrtc, jitlink, nccl, cupy, libc };

struct LoadedLibrary;

// One exported function. The library's symbol table has been pointed at `stub`, which jumps to `target`,
// unless it is a shortcut that answers by itself. A symbol that is exported under several versions has an
// Export for each.
struct Export {
  void* target;  // at first the code that calls rollcage_bind; ever after, what that returned
  void* real;
  void* stub;
  const char* name;
  LoadedLibrary* library;
};

// One load of one library. The record lasts as long as the process, but a library that is closed and opened
// again gets the same record back, with new addresses, a higher `generation`, and every Export unbound.
struct LoadedLibrary {
  LibraryKind kind;
  bool closed;  // also set during exit
  uint32_t generation;
  const char* path;  // as the loader has it; like the exports' names, valid only while it is open
  Export* exports;
  size_t export_count;
};

// How the process began. It may since have closed its stderr or cleared its environment.
struct ProcessStart {
  support::FileIdentity first_stderr;
  const char* supervisor;          // the name of its socket, or empty
  bool (*has_findings_waiting)();  // see waits.hpp
};

struct EndedChild {
  int pid;  // 0 for that of `system`, which is known by when the call began
  int status;
  timespec since{};  // CLOCK_BOOTTIME
};

// The name of an Export that libc does not have, through which the auditor tells of a wait that it has seen
// itself.
constexpr char kChildEnded[] = "child ended";
using ChildEnded = void (*)(const EndedChild&);

// `rollcage_bind` in the guard: chooses a hook for this function, or `real`. It may be called for one Export
// by several threads at once.
using BindFunction = void* (*)(Export*, const ProcessStart&);

}  // namespace rollcage::intercept
