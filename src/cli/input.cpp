#include "cli/input.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "formats/bytes.hpp"
#include "formats/limits.hpp"
#include "support/file.hpp"

namespace rollcage::cli {
namespace {

// Adds to `bytes` until the file ends or there are at least `wanted`.
support::Result<> read_until(int file, uint64_t wanted, std::string& bytes) {
  char piece[1 << 16];
  while (bytes.size() < wanted) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file, piece, sizeof piece));
    if (count < 0) return support::system_error("cannot read");
    if (count == 0) break;
    bytes.append(piece, count);
  }
  return {};
}

support::Result<std::string> read_within(int file, uint64_t (*limit)(std::string_view start)) {
  std::string bytes;
  if (const auto started = read_until(file, 64, bytes); !started) return started.error();
  if (formats::is_utf16(bytes)) return support::Error{"it is UTF-16 text; save it as UTF-8"};
  const uint64_t most = limit(bytes);
  struct stat status {};
  const uint64_t size = fstat(file, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
  if (size > most) return formats::too_large(most);
  bytes.reserve(size);
  if (const auto finished = read_until(file, most + 1, bytes); !finished) return finished.error();
  if (bytes.size() > most) return formats::too_large(most);
  return bytes;
}

}  // namespace

support::Result<std::string> read_input(const std::string& path, uint64_t (*limit)(std::string_view start)) {
  const support::Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return support::system_error("cannot open " + path);
  auto bytes = read_within(file.get(), limit);
  if (!bytes) return support::Error{path + ": " + bytes.error().message};
  return bytes;
}

}  // namespace rollcage::cli
