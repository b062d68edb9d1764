#pragma once

#include "compile/engine.hpp"

namespace rollcage::compile::worker {

// The life of a forked worker: it answers the program on `socket` until that closes.
[[noreturn]] void serve(int socket, Family family, const support::Result<Library>& library);

}  // namespace rollcage::compile::worker
