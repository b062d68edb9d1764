// The compiler options of a stranger's incident, one on each line.

#include "fuzz/target.hpp"
#include "reduce/safe_options.hpp"
#include "support/text.hpp"

namespace rollcage::fuzz {
namespace {

void fuzz_options(std::string_view text) {
  using compile::Family;
  for (const Family family : {Family::nvvm, Family::nvrtc, Family::jitlink, Family::driver}) {
    compile::Job job;
    job.compiler.family = family;
    std::vector<std::string>& options = job.calls.emplace_back().options;
    for (const std::string_view line : support::split(text, '\n')) options.emplace_back(line);
    reduce::keep_harmless(job);
    const std::vector<std::string> kept = options;
    for (const std::string& option : kept)
      require(option.find('\0') == std::string::npos, "a compiler sees all of a kept option");
    require(reduce::keep_harmless(job).empty() && options == kept, "what is kept passes again unchanged");
  }
}

Seeds options_seeds() {
  return {"-arch=compute_90\n-opt=3\n-g\n-Xptxas=-O2,--warn-spills\n-Xptxas=-o,out\n-lto\n7=3\n",
          "-I\n/a b\n-Iinc\n--pre-include=x.h\n-DN=4\n-U M\n--std c++17\n--pch-dir=here\n-Xptxas\n-v\n",
          "-Xptxas\n=\n-g\n"};
}

}  // namespace

const Target kOptions{fuzz_options, options_seeds};

}  // namespace rollcage::fuzz
