#pragma once

#include <cuda.h>

#include <string>
#include <vector>

#include "compile/job.hpp"

namespace rollcage::intercept {

// The JIT options of one of the program's calls. The driver overwrites the sizes of the logs with how much it
// wrote, so this is to be made before the call.
class JitOptions {
 public:
  JitOptions() = default;
  JitOptions(unsigned count, const CUjit_option* names, void** values);

  // Whether a worker can be given them.
  bool portable() const;
  std::vector<std::string> as_text() const;

  // Fills in the logs, text and size both, and the other results, as the driver would have.
  void deliver(const compile::Reply& reply) const;

 private:
  void deliver_log(const compile::Reply& reply, std::string_view log, CUjit_option buffer,
                   CUjit_option size) const;
  // The count of options if it is absent.
  size_t index_of(CUjit_option name) const;

  std::vector<unsigned> names_;
  std::vector<uint64_t> given_;
  void** values_ = nullptr;
};

}  // namespace rollcage::intercept
