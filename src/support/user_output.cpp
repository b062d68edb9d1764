// The functions of file.hpp that speak to the user.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "support/file.hpp"
#include "support/process.hpp"
#include "support/supervisor_link.hpp"
#include "support/text.hpp"

namespace rollcage::support {
namespace {

std::atomic<const FileIdentity*> first_stderr;

// pytest and Jupyter capture stderr with dup2, and keep the original of what they put there. A file that
// was merely opened while the number was free has no such twin.
bool was_redirected_on_purpose(FileIdentity now) {
  const auto is_twin = [&](int other) { return other != STDERR_FILENO && identity_of(other) == now; };
  return fcntl(STDERR_FILENO, F_GETFD) == 0 && std::ranges::any_of(open_descriptors(), is_twin);
}

bool descriptor_two_is_stderr() {
  const FileIdentity* first = first_stderr;
  if (!first) return true;
  const FileIdentity now = identity_of(STDERR_FILENO);
  return now != FileIdentity{} && (now == *first || was_redirected_on_purpose(now));
}

}  // namespace

void note_first_stderr(FileIdentity identity) {
  static const FileIdentity kFirst = identity;
  first_stderr = &kFirst;
}

void tell_user(std::string_view text) {
  if (descriptor_two_is_stderr()) {
    (void)write_all(STDERR_FILENO, text);
  } else {
    send_request(Request::print, text);
  }
}

void notice(std::string_view text) {
  tell_user("rollcage: " + printable(text) + "\n");
}

}  // namespace rollcage::support
