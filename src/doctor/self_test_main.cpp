// A library that passes for a libNVVM, so that `rollcage doctor` can test the interception where there is
// nothing of NVIDIA's.

extern "C" [[gnu::visibility("default")]] int nvvmIRVersion(int* major, int* minor, int* debug_major,
                                                            int* debug_minor) {
  *major = *minor = *debug_major = *debug_minor = 0;
  return 0;
}
