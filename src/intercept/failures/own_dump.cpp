#include "intercept/failures/own_dump.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "diagnose/dump_files.hpp"
#include "formats/gpu_dump.hpp"
#include "support/file.hpp"
#include "support/guest.hpp"

namespace rollcage::intercept::failures {
namespace {

struct DumpFolder : std::string {
  DumpFolder() {
    if (const char* folder = std::getenv(diagnose::kDumpFolderVariable)) assign(folder);
  }
};

// A device has failed with no dump yet, so the next one says nothing of the others.
std::atomic<bool> dump_is_overdue;

std::string unclaimed_dump() {
  return diagnose::dump_path(support::forever<DumpFolder>(), std::to_string(getpid()));
}

}  // namespace

bool dumps_are_armed() {
  return !support::forever<DumpFolder>().empty();
}

bool has_unclaimed_dump() {
  const std::string path = unclaimed_dump();
  if (access(path.c_str(), F_OK) != 0) return false;
  return !dump_is_overdue.exchange(false) || unlink(path.c_str()) != 0;
}

std::string claimed_dump(CUdevice device) {
  return diagnose::claimed_dump_path(support::forever<DumpFolder>(), std::to_string(getpid()), device);
}

void claim_dump(CUdevice device) {
  std::rename(unclaimed_dump().c_str(), claimed_dump(device).c_str());
}

bool await_dump(CUdevice device) {
  using namespace std::chrono_literals;
  const std::string claimed = claimed_dump(device);
  const auto start = std::chrono::steady_clock::now();
  bool begun = false;
  for (; std::chrono::steady_clock::now() - start < (begun ? 8s : 3s); std::this_thread::sleep_for(10ms)) {
    // The driver goes on writing to it under its new name.
    if (access(claimed.c_str(), F_OK) != 0) claim_dump(device);
    const auto bytes = support::read_file(claimed);
    begun = static_cast<bool>(bytes);
    if (const auto dump = formats::read_gpu_dump(bytes ? *bytes : std::string_view()))
      return dump->has_failed_assertion();
  }
  dump_is_overdue = !begun;
  return false;
}

}  // namespace rollcage::intercept::failures
