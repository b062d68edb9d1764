#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "compile/compilation.hpp"
#include "intercept/loader/exports.hpp"

// The program holds a real handle, made in its own process by calls that only copy their arguments. So a bad
// argument gets the library's own answer, and a function that we do not know never meets a handle of ours.
// The calls that compile go to a Compilation, and those that fetch results are answered from its reply.
namespace rollcage::intercept {

struct CompilerHandle {
  CompilerHandle(compile::Job job, const LoadedLibrary& loaded);

  // Runs a call, and keeps its reply for the getters.
  int run(compile::JobCall call, uint64_t call_site);

  const LoadedLibrary& library;
  uint32_t generation;
  uint64_t site = 0;
  compile::Compilation compilation;
  std::optional<compile::Reply> reply;
  std::set<std::string> lowered_names;  // the program keeps pointers to these
};

// One call by the program. Every function of these libraries takes integers and pointers; the words past the
// last real argument are whatever was there.
struct CompilerCall {
  using Words = std::array<uint64_t, 10>;

  template <class T>
  T as(size_t index) const {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(words[index]);
    } else {
      return static_cast<T>(words[index]);
    }
  }
  // Makes the call in this process.
  uint64_t forward() const;

  const Export& called;
  compile::Family family;
  std::string_view function;  // without its prefix and version: "AddData"
  std::string_view abi;
  Words words;
  uint64_t site = 0;
  CompilerHandle* handle = nullptr;  // if the first argument is one that we know
};

struct CompilerHook {
  uint64_t (*handler)(CompilerCall&);
  bool takes_handle;            // if so, a call with one that we do not know is forwarded instead
  std::string_view parameters;  // as the recorder takes them; empty for a call too slight to record
};

// Null for a function that needs no hook.
const CompilerHook* find_compiler_hook(compile::Family family, std::string_view function);

CompilerHandle* find_compiler_handle(const LoadedLibrary& library, uint64_t address);

}  // namespace rollcage::intercept
