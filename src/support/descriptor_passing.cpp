#include "support/descriptor_passing.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace rollcage::support {
namespace {

constexpr size_t kMostDescriptorsPassed = 3;

struct Envelope {
  Envelope(void* bytes, size_t size) : data{bytes, size} {}
  Envelope(const Envelope&) = delete;

  iovec data;
  alignas(cmsghdr) char control[CMSG_SPACE(kMostDescriptorsPassed * sizeof(int))] = {};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

}  // namespace

ssize_t send_with_descriptors(int socket, const void* bytes, size_t size, std::span<const int> descriptors) {
  Envelope envelope(const_cast<void*>(bytes), size);
  if (!descriptors.empty()) {
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    *rights = {CMSG_LEN(descriptors.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  envelope.header.msg_controllen = descriptors.empty() ? 0 : CMSG_SPACE(descriptors.size_bytes());
  return TEMP_FAILURE_RETRY(sendmsg(socket, &envelope.header, MSG_NOSIGNAL));
}

ssize_t receive_with_descriptors(int socket, void* bytes, size_t size, int flags,
                                 std::vector<Descriptor>& descriptors) {
  Envelope envelope(bytes, size);
  const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.header, flags | MSG_CMSG_CLOEXEC));
  const cmsghdr* rights = count > 0 ? CMSG_FIRSTHDR(&envelope.header) : nullptr;
  if (!rights || rights->cmsg_type != SCM_RIGHTS) return count;
  for (size_t offset = 0; CMSG_LEN(offset) < rights->cmsg_len; offset += sizeof(int)) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(rights) + offset, sizeof number);
    descriptors.emplace_back(number);
  }
  return count;
}

}  // namespace rollcage::support
