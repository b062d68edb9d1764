#include "compile/in_flight.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>

#include "compile/wire.hpp"
#include "support/kernel.hpp"

namespace rollcage::compile {
namespace {

constexpr time_t kRememberedSeconds = 30 * 24 * 3600;

std::string in_flight_folder(const Cache& cache) {
  return cache.folder() + std::string(kInFlightFolder);
}

// The files, named INPUT.PID.THREAD, that have `part` in their name and that no living process has locked.
std::vector<std::string> abandoned_files(const Cache& cache, const std::string& part) {
  std::vector<std::string> paths;
  std::error_code error;
  if (cache.folder().empty()) return paths;
  for (std::filesystem::directory_iterator entry(in_flight_folder(cache), error), end; entry != end;
       entry.increment(error)) {
    if (entry->path().filename().native().find(part) == std::string::npos) continue;
    const support::Descriptor file(open(entry->path().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status {};
    // A writer takes the lock before it writes, and removes the file before it lets go.
    if (fstat(file.get(), &status) != 0 || status.st_size == 0 || flock(file.get(), LOCK_SH | LOCK_NB) != 0)
      continue;
    if (fstat(file.get(), &status) == 0 && status.st_nlink > 0) paths.push_back(entry->path());
  }
  return paths;
}

time_t age_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? std::time(nullptr) - status.st_mtime : 0;
}

}  // namespace

InFlight::InFlight(const Cache& cache, const support::Digest& input, const Job& job)
    : path_(
          fmt::format("{}/{}.{}.{}", in_flight_folder(cache), input.hex(), getpid(), support::thread_id())) {
  if (cache.folder().empty() || !support::make_private_folders(in_flight_folder(cache))) return;
  file_ = support::Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  // Without the lock, others would take us for dead.
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) return;
  (void)support::write_all(
      file_.get(), encode(std::string(kWireFormat), job.compiler.path, job.compiler.release, job.calls));
}

InFlight::~InFlight() {
  if (file_) unlink(path_.c_str());
}

bool InFlight::killed_a_process(const Cache& cache, const support::Digest& input) {
  return !abandoned_files(cache, input.hex()).empty();
}

void InFlight::forget_crash(const Cache& cache, const support::Digest& input) {
  for (const std::string& path : abandoned_files(cache, input.hex())) unlink(path.c_str());
}

std::optional<Job> InFlight::left_by(const Cache& cache, pid_t pid) {
  for (const std::string& path : abandoned_files(cache, ".")) {
    if (age_of(path) > kRememberedSeconds) unlink(path.c_str());
  }
  for (const std::string& path : abandoned_files(cache, fmt::format(".{}.", pid))) {
    const auto bytes = support::read_file(path);
    Job job{{Family::driver}};
    std::string format;
    if (bytes && decode(*bytes, format, job.compiler.path, job.compiler.release, job.calls) &&
        format == kWireFormat)
      return job;
  }
  return std::nullopt;
}

}  // namespace rollcage::compile
