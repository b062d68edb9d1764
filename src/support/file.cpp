#include "support/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "support/kernel.hpp"

namespace rollcage::support {
namespace {

// Keeps the signals that a failed write raises away from the program that we are a guest in.
class WriteSignalsHeld {
 public:
  WriteSignalsHeld() {
    sigemptyset(&held_);
    sigaddset(&held_, SIGPIPE);
    sigaddset(&held_, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &held_, &before_);
  }
  ~WriteSignalsHeld() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  void discard() const {
    const timespec now{};
    sigtimedwait(&held_, nullptr, &now);
  }

 private:
  sigset_t held_{};
  sigset_t before_{};
};

}  // namespace

Descriptor::Descriptor(int number) : number_(number) {
  if (number < 0 || number > STDERR_FILENO) return;
  number_ = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(number);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Result<std::string> read_all(int descriptor) {
  struct stat status {};
  const bool sized = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  std::string bytes((sized ? status.st_size : 0) + 4096, '\0');
  for (size_t filled = 0;;) {
    if (filled == bytes.size()) bytes.resize(2 * filled);
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, &bytes[filled], bytes.size() - filled));
    if (count < 0) return system_error("cannot read");
    filled += count;
    if (count == 0) {
      bytes.resize(filled);
      return bytes;
    }
  }
}

Result<std::string> read_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return system_error("cannot open " + path);
  auto bytes = read_all(file.get());
  if (!bytes) return Error{path + ": " + bytes.error().message};
  return bytes;
}

Result<> write_all(int descriptor, std::string_view bytes) {
  const WriteSignalsHeld signals;
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (count < 0) {
      const bool signalled = errno == EPIPE || errno == EFBIG;
      Error error = system_error("cannot write");
      if (signalled) signals.discard();
      return error;
    }
    bytes.remove_prefix(count);
  }
  return {};
}

Result<> write_file(const std::string& path, std::string_view bytes, unsigned mode) {
  std::string draft;
  Descriptor file;
  for (int attempt = 0; !file; ++attempt) {
    draft = fmt::format("{}.{}-{}.part", path, thread_id(), attempt);
    file = Descriptor(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file && errno != EEXIST) return system_error("cannot write " + path);
  }
  Result<> result = write_all(file.get(), bytes);
  if (result && (close(file.release()) != 0 || rename(draft.c_str(), path.c_str()) != 0)) {
    result = system_error("cannot write");
  }
  if (result) return {};
  unlink(draft.c_str());
  return Error{path + ": " + result.error().message};
}

Result<> make_private_folders(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string folder = path.substr(0, end);
    if (access(folder.c_str(), F_OK) != 0 && mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) {
      return system_error("cannot make " + folder);
    }
  }
  return {};
}

Result<std::string> rename_folder_aside(const std::string& folder, const std::string& name) {
  for (int attempt = 1;; ++attempt) {
    std::string free = attempt == 1 ? name : name + "-" + std::to_string(attempt);
    if (rename(folder.c_str(), free.c_str()) == 0) return free;
    if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR) return system_error("cannot make " + free);
  }
}

FileIdentity identity_of(int descriptor) {
  struct stat status {};
  fstat(descriptor, &status);
  return {status.st_dev, status.st_ino};
}

FileIdentity identity_of(const std::string& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return {status.st_dev, status.st_ino};
}

FileLock::FileLock(int descriptor, int milliseconds) : descriptor_(descriptor) {
  while (descriptor_ >= 0 && flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (milliseconds-- == 0) descriptor_ = -1;
    usleep(1000);
  }
}

FileLock::~FileLock() {
  if (descriptor_ >= 0) flock(descriptor_, LOCK_UN);  // closing would leave it to a child forked meanwhile
}

}  // namespace rollcage::support
