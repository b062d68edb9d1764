#include "compile/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace rollcage::compile {
namespace {

constexpr size_t kMostDescriptors = 3;
constexpr uint64_t kLargestMessage = uint64_t{1} << 35;

struct Envelope {
  explicit Envelope(MessageHeader& header) : part{&header, sizeof header} {
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    message.msg_control = control;
    message.msg_controllen = sizeof control;
  }
  iovec part;
  msghdr message{};
  alignas(cmsghdr) char control[CMSG_SPACE(kMostDescriptors * sizeof(int))]{};
};

}  // namespace

bool send_message(int socket, Topic topic, std::string_view bytes, std::span<const int> descriptors) {
  MessageHeader header{topic, bytes.size()};
  Envelope envelope(header);
  if (!descriptors.empty()) {
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message);
    *rights = {CMSG_LEN(descriptors.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  envelope.message.msg_controllen = descriptors.empty() ? 0 : CMSG_SPACE(descriptors.size_bytes());
  if (TEMP_FAILURE_RETRY(sendmsg(socket, &envelope.message, MSG_NOSIGNAL)) != sizeof header) return false;
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

std::optional<Message> receive_message(int socket) {
  MessageHeader header{};
  Envelope envelope(header);
  if (TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.message, MSG_WAITALL | MSG_CMSG_CLOEXEC)) !=
      sizeof header) {
    return std::nullopt;
  }
  Message message{header.topic};
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message)) {
    for (size_t offset = 0; CMSG_LEN(offset) < rights->cmsg_len; offset += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(rights) + offset, sizeof number);
      message.descriptors.emplace_back(number);
    }
  }
  if (header.size > kLargestMessage) return std::nullopt;
  for (size_t filled = 0; filled < header.size;) {
    // Grown as the bytes arrive, so that a false size costs nothing.
    message.bytes.resize(std::min<size_t>(header.size, 2 * filled + (4 << 20)));
    const ssize_t count =
        TEMP_FAILURE_RETRY(recv(socket, &message.bytes[filled], message.bytes.size() - filled, MSG_WAITALL));
    if (count <= 0) return std::nullopt;
    filled += count;
  }
  return message;
}

}  // namespace rollcage::compile
