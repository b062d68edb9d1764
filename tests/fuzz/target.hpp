#pragma once

#include <string>
#include <string_view>
#include <vector>

// docs/inputs.md says how the targets are run.
namespace rollcage::fuzz {

using Seeds = std::vector<std::string>;

// Each runs in an empty folder of its own, and must do the same whenever it is given the same bytes.
struct Target {
  void (*run)(std::string_view bytes);
  Seeds (*seeds)();
};

extern const Target kPtx, kIr, kSource, kCubin, kFatbin, kGpuDump, kRecording, kIncident, kCacheEntry,
    kConfig, kOptions;

// Ends the run, so that libFuzzer keeps the input, unless `holds`.
void require(bool holds, std::string_view claim);

// Whether `part` is empty or a view of `whole`.
bool is_within(std::string_view part, std::string_view whole);

// The contents of a file under tests/, and of one that tests/formats/samples.cmake builds.
std::string test_file(const std::string& name);
std::string built_sample(const std::string& name);

}  // namespace rollcage::fuzz
