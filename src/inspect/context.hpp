#pragma once

#include <string_view>

#include "findings/finding.hpp"
#include "formats/target.hpp"
#include "settings/thresholds.hpp"

namespace rollcage::inspect {

// The compiler that the code is bound for. What is unknown is assumed to be as the code itself suggests, and
// to have every known defect.
struct Context {
  formats::Version release;     // of CUDA: 12.4
  formats::Version ir_version;  // libNVVM's
  int sm = 0;
  bool lto = false;            // libNVVM is to emit LTO-IR
  bool line_table = false;     // NVRTC is to assemble a table of source lines
  bool may_be_dumped = false;  // into a GPU core dump, and may be repaired for that
  settings::Thresholds limits;

  bool overruns_on_long_names() const { return release < formats::Version{12, 6}; }
};

// One input of a compile.
struct Unit {
  std::string_view name;
  std::string_view bytes;
};

// A finding, and how sure it is. That decides when a run reports it, so that a compile which succeeds is
// never accused of being unable to.
struct Concern {
  enum class Kind {
    refusal,    // the compile would not finish
    warning,    // about the code, whatever the compiler makes of it
    hazard,     // may crash the compiler or spoil its output
    certainty,  // crashes the compiler, which gets through only by chance and with output not to be trusted
    rejection,  // the compiler is expected to reject it safely
  };
  Kind kind;
  findings::Finding finding;
};

}  // namespace rollcage::inspect
