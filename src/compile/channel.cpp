#include "compile/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "support/descriptor_passing.hpp"

namespace rollcage::compile {
namespace {

constexpr uint64_t kLargestMessage = uint64_t{1} << 35;

}  // namespace

bool send_message(int socket, Topic topic, std::string_view bytes, std::span<const int> descriptors) {
  const MessageHeader header{topic, bytes.size()};
  if (support::send_with_descriptors(socket, &header, sizeof header, descriptors) != sizeof header)
    return false;
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

std::optional<Message> receive_message(int socket) {
  MessageHeader header{};
  std::vector<support::Descriptor> descriptors;
  if (support::receive_with_descriptors(socket, &header, sizeof header, MSG_WAITALL, descriptors) !=
      sizeof header)
    return std::nullopt;
  Message message{header.topic, {}, std::move(descriptors)};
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
