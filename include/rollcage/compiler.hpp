#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rollcage/detail.hpp"

namespace rollcage::runtime {

// NVIDIA's compilers, each run in a process of its own, with their inputs checked and repaired and their
// results cached. It needs no GPU and no driver, and several threads may compile at once.
class ROLLCAGE_API Compiler {
 public:
  enum class Language { cuda, nvvm_ir, ptx };

  struct Source {
    Language language = Language::cuda;
    std::string text = {};
    std::string name = "source";
    std::vector<std::string> options = {};                          // for NVRTC, libNVVM or nvJitLink
    std::vector<std::pair<std::string, std::string>> headers = {};  // name and text; CUDA C++ only
  };

  struct Output {
    std::string image;  // for Module
    std::string log;    // the compilers' warnings, and Rollcage's warnings and repairs
  };

  // `toolkit` is the root of a CUDA installation. Left out, it is searched for.
  explicit Compiler(std::string_view toolkit = {});

  // An `architecture` like "sm_90" gives a cubin, and one like "compute_90" gives PTX.
  Output compile(const Source& source, std::string_view architecture) const;

 private:
  detail::Handle<detail::CompilerState> state_;
};

}  // namespace rollcage::runtime
