#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "support/result.hpp"

namespace rollcage::support {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  // Takes over `number`, which may be -1. One that landed on a closed standard stream is moved, so that a
  // program's later output can never reach a file of ours.
  explicit Descriptor(int number);
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

Result<std::string> read_all(int descriptor);
Result<std::string> read_file(const std::string& path);

// Raises neither SIGPIPE nor SIGXFSZ.
Result<> write_all(int descriptor, std::string_view bytes);

// Readers see the old file or the whole new one, never a part. `mode` is narrowed by the umask.
Result<> write_file(const std::string& path, std::string_view bytes, unsigned mode = 0600);

// Like `mkdir -p`; the folders that it makes are private to the user.
Result<> make_private_folders(const std::string& path);

// Renames the folder to `name`, or if that is taken to the first of NAME-2, NAME-3 and so on, and returns
// which.
Result<std::string> rename_folder_aside(const std::string& folder, const std::string& name);

// Writes to stderr, unless forgo_stderr() has been called.
void tell_user(std::string_view text);
// For a process that started with no stderr: whatever has that number now is a file of the program's.
void forgo_stderr();

// Writes "rollcage: TEXT" to stderr as one line.
void notice(std::string_view text);

}  // namespace rollcage::support
