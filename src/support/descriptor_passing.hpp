#pragma once

#include <sys/types.h>

#include <span>
#include <vector>

#include "support/file.hpp"

// sendmsg and recvmsg on a local socket, with up to three descriptors beside the bytes. Both return what
// those do, and go on after a signal.
namespace rollcage::support {

// Raises no SIGPIPE.
ssize_t send_with_descriptors(int socket, const void* bytes, size_t size, std::span<const int> descriptors);

// Appends to `descriptors`, which are closed on exec.
ssize_t receive_with_descriptors(int socket, void* bytes, size_t size, int flags,
                                 std::vector<Descriptor>& descriptors);

}  // namespace rollcage::support
