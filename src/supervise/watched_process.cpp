#include "supervise/watched_process.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "support/mappings.hpp"
#include "support/process.hpp"

namespace rollcage::supervise {
namespace {

// PIDFD_GET_INFO of <linux/pidfd.h>, which the headers that we build with may predate.
struct ProcessInfo {
  static constexpr uint64_t kExit = 1 << 3;
  uint64_t mask = kExit;
  uint32_t unused[13] = {};
  int32_t exit_code = 0;
};
constexpr unsigned long kGetInfo = _IOWR(0xff, 11, ProcessInfo);

std::optional<int> status_once_collected(int process) {
  ProcessInfo info;
  if (ioctl(process, kGetInfo, &info) != 0 || (info.mask & ProcessInfo::kExit) == 0) return std::nullopt;
  return info.exit_code;
}

std::optional<int> status_of_zombie(pid_t pid) {
  if (support::process_status_field(pid, support::kStateField) != "Z") return std::nullopt;
  const std::string code = support::process_status_field(pid, support::kExitCodeField);
  return code.empty() ? std::nullopt : std::optional(std::stoi(code));
}

}  // namespace

std::optional<WatchedProcess> WatchedProcess::adopt(support::ReceivedRequest offer) {
  offer.descriptors.resize(2);
  const int recording = offer.descriptors[0].get();
  struct stat file {};
  if (fstat(recording, &file) != 0 || file.st_size != sizeof(recorder::Recording)) return std::nullopt;
  void* memory = mmap(nullptr, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, recording, 0);
  if (memory == MAP_FAILED) return std::nullopt;
  WatchedProcess watched;
  watched.pid_ = offer.pid;
  watched.file_ = std::move(offer.descriptors[0]);
  watched.process_ = std::move(offer.descriptors[1]);
  watched.recording_.reset(static_cast<recorder::Recording*>(memory));
  if (watched.recording_->magic != recorder::Recording::kMagic) return std::nullopt;
  return watched;
}

bool WatchedProcess::has_ended() const {
  if (!process_) return status_of_zombie(pid_) || (kill(pid_, 0) != 0 && errno == ESRCH);
  pollfd ended{process_.get(), POLLIN};
  return poll(&ended, 1, 0) == 1;
}

std::optional<int> WatchedProcess::status() const {
  // In this order, since it can be collected between the two. Its id is not reused that quickly.
  if (const auto status = status_of_zombie(pid_)) return status;
  return status_once_collected(process_.get());
}

bool WatchedProcess::has_left_its_recording() {
  if (left_recording_) return true;
  const auto mappings = support::read_mappings(pid_);
  left_recording_ = mappings && std::ranges::none_of(*mappings, [](const support::NamedMapping& mapping) {
                      return mapping.path.find("memfd:rollcage") != std::string::npos;
                    });
  return left_recording_ || has_ended();
}

void WatchedProcess::Unmap::operator()(recorder::Recording* recording) const {
  munmap(recording, sizeof *recording);
}

}  // namespace rollcage::supervise
