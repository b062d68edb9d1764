#pragma once

#include <cstdint>
#include <string>

// Stands between the library and the driver, the double or the real one, and keeps its own account of what is
// alive and of which work is ordered before which. It ends the process at the first use of a dead handle, and
// at the first release that is not ordered after every use, whether or not the race was lost this time.
namespace witness {

void install();
// Waits for every stream, unknown to the library.
void finish_all(struct CUctx_st* context);
// Empty if nothing is alive.
std::string leaks();
// How many releases had to be ordered after unfinished work on another stream.
uint64_t ordered_releases();

}  // namespace witness
