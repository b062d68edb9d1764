#include "recorder/handover.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace rollcage::recorder {
namespace {

using support::Descriptor;

Descriptor new_socket() {
  return Descriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

// Calls bind or connect.
template <class Function>
bool with_address(Function function, const Descriptor& socket, std::string_view name) {
  sockaddr_un address{AF_UNIX};
  const size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return function(socket.get(), reinterpret_cast<sockaddr*>(&address),
                  offsetof(sockaddr_un, sun_path) + 1 + length) == 0;
}

// Anyone can reach an abstract socket, so each end checks who the other is. Root may run as anyone.
std::optional<pid_t> trusted_peer(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.uid == geteuid() || peer.uid == 0 || geteuid() == 0 ? std::optional(peer.pid) : std::nullopt;
}

struct Message {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))] = {};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

}  // namespace

void offer_recording(int recording) {
  const char* name = std::getenv(kSupervisorVariable);
  if (!name) return;
  const Descriptor socket = new_socket();
  if (!with_address(connect, socket, name) || !trusted_peer(socket)) return;
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, getpid(), 0)));
  const int descriptors[] = {recording, process.get()};
  const size_t size = process ? sizeof descriptors : sizeof(int);

  Message message;
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  *rights = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), descriptors, size);
  sendmsg(socket.get(), &message.header, MSG_NOSIGNAL);
}

support::Result<Listener> listen_for_recordings() {
  uint64_t salt = 0;
  if (getrandom(&salt, sizeof salt, GRND_NONBLOCK) < 0) salt = 0;
  Listener listener{new_socket(), fmt::format("rollcage-{}-{:x}", getpid(), salt)};
  if (!with_address(bind, listener.socket, listener.name) || listen(listener.socket.get(), SOMAXCONN) != 0) {
    return support::system_error("cannot listen on a local socket");
  }
  return listener;
}

std::optional<Offer> accept_recording(const Listener& listener) {
  while (const Descriptor socket{accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    const auto pid = trusted_peer(socket);
    pollfd sent{socket.get(), POLLIN};
    Message message;
    if (!pid || poll(&sent, 1, 1000) != 1 || recvmsg(socket.get(), &message.header, MSG_CMSG_CLOEXEC) != 1)
      continue;
    const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    if (!rights || rights->cmsg_type != SCM_RIGHTS) continue;
    int descriptors[] = {-1, -1};
    std::memcpy(descriptors, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    return Offer{*pid, Descriptor(descriptors[0]), Descriptor(descriptors[1])};
  }
  return std::nullopt;
}

}  // namespace rollcage::recorder
