#pragma once

#include <link.h>

// Keeps the auditor from programs that it would harm, by taking it out of their LD_AUDIT. They run unguarded.
namespace rollcage::intercept {

// Call before the program has run. Under any auditor Valgrind reports glibc's own frees as invalid, so if
// `path` is Valgrind, its program is spared.
void spare_valgrind(const char* path, char** environment);

// Call for each library that is loaded before the program starts. ld.so prints an error for an auditor that
// it cannot load: in a 32-bit program, after a change of user or root, or once Rollcage has been removed. So
// libc's execve, execveat and fexecve, in which its other ways to start a program end, are made to look
// first. They also disarm our GPU core dumps for any program that will not have the auditor.
void watch_exec(const link_map& map);

}  // namespace rollcage::intercept
