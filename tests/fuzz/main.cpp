// fuzz --target=NAME [libFuzzer's options] CORPUS: one program for all targets, so that it is linked once.
// With --seed in place of libFuzzer's arguments it writes the target's seeds into the working folder, and
// with no arguments it lists the targets.

#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>
#include <map>

#include "fuzz/target.hpp"
#include "support/file.hpp"

namespace rollcage::fuzz {
namespace {

const Target* chosen_target = nullptr;

std::string required_file(const std::string& path) {
  auto bytes = support::read_file(path);
  require(static_cast<bool>(bytes), path + " can be read");
  return std::move(*bytes);
}

void choose_target(const std::vector<std::string>& arguments) {
  const std::map<std::string, const Target*> targets{{"ptx", &kPtx},
                                                     {"ir", &kIr},
                                                     {"source", &kSource},
                                                     {"cubin", &kCubin},
                                                     {"fatbin", &kFatbin},
                                                     {"gpu-dump", &kGpuDump},
                                                     {"recording", &kRecording},
                                                     {"incident", &kIncident},
                                                     {"cache-entry", &kCacheEntry},
                                                     {"config", &kConfig},
                                                     {"options", &kOptions}};
  for (const auto& [name, target] : targets) {
    if (arguments.empty()) fmt::print("{}\n", name);
    if (!arguments.empty() && arguments[0] == "--target=" + name) chosen_target = target;
  }
  if (arguments.empty()) std::exit(0);
  require(chosen_target != nullptr, "the first argument is --target=NAME");
  if (arguments.back() != "--seed") return;
  int number = 0;
  for (const std::string& seed : chosen_target->seeds()) {
    require(static_cast<bool>(support::write_file(fmt::format("seed-{}", ++number), seed)),
            "a seed can be written");
  }
  std::exit(0);
}

}  // namespace

void require(bool holds, std::string_view claim) {
  if (holds) return;
  support::notice(fmt::format("it is not true that {}", claim));
  std::abort();
}

bool is_within(std::string_view part, std::string_view whole) {
  const auto offset = reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(whole.data());
  return part.empty() || (offset <= whole.size() && part.size() <= whole.size() - offset);
}

std::string test_file(const std::string& name) {
  return required_file(TESTS + name);
}

std::string built_sample(const std::string& name) {
  return required_file(SAMPLES + name);
}

}  // namespace rollcage::fuzz

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  rollcage::fuzz::choose_target({*arguments + 1, *arguments + *count});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  rollcage::fuzz::chosen_target->run({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
