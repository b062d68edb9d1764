#pragma once

#include <link.h>

// With any auditor present, glibc lays out thread-local storage before it has loaded the program's
// libraries, as if they had all been opened later. This file undoes the two harms that follow.
namespace rollcage::intercept {

// Call first, with what the process was started with. `path` may be null.
void note_start(const char* path, char** arguments, char** environment);

// Call for each library that is loaded before the program starts. When their storage outgrows the room that
// glibc has left (jemalloc, a sanitizer), this starts the program afresh with exactly enough; none of its
// code has run yet. The room is not passed on to children, whose small thread stacks it would overflow.
void make_room_for(const link_map& map);

}  // namespace rollcage::intercept
