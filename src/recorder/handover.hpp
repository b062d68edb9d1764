#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "support/file.hpp"

// How a recording reaches the supervisor: its descriptor is sent over a socket in the abstract namespace,
// which leaves nothing on disk whoever is killed.
namespace rollcage::recorder {

// Holds the socket's name.
constexpr char kSupervisorVariable[] = "ROLLCAGE_SUPERVISOR";

// Never blocks, and does nothing where there is no supervisor to be reached.
void offer_recording(int recording);

struct Listener {
  support::Descriptor socket;
  std::string name;
};

support::Result<Listener> listen_for_recordings();

struct Offer {
  pid_t pid = 0;  // as the supervisor sees it
  support::Descriptor recording;
  support::Descriptor process;  // a pidfd; missing before Linux 5.3
};

// The next offer from a process of this user; nothing once none is waiting.
std::optional<Offer> accept_recording(const Listener& listener);

}  // namespace rollcage::recorder
