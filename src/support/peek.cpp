#include "support/peek.hpp"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "support/kernel.hpp"

namespace rollcage::support {

namespace {

// By this thread's id, since the main thread may have ended.
size_t copy_with_self(long call, const iovec& own, const iovec& other) {
  const int program_errno = errno;
  const long copied = syscall(call, thread_id(), &own, 1UL, &other, 1UL, 0UL);
  errno = program_errno;
  return std::max(copied, 0L);
}

}  // namespace

size_t peek(const void* from, void* into, size_t size) {
  return copy_with_self(SYS_process_vm_readv, {into, size}, {const_cast<void*>(from), size});
}

std::string peek(uint64_t address, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(peek(reinterpret_cast<const void*>(address), bytes.data(), size));
  return bytes;
}

// The other process's side of such a copy must be ordinary pages, and one's own side need not be.
std::optional<uint32_t> peek_device_word(uint64_t address) {
  uint32_t word = 0;
  const size_t copied = copy_with_self(SYS_process_vm_writev, {reinterpret_cast<void*>(address), sizeof word},
                                       {&word, sizeof word});
  return copied == sizeof word ? std::optional(word) : std::nullopt;
}

}  // namespace rollcage::support
