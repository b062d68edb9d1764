#include <cuda.h>

extern "C" [[gnu::visibility("default")]] int mistake() {
  cuInit(0);
  const volatile int result = cuStreamQuery(reinterpret_cast<CUstream>(0x1234));  // no tail call
  return result;
}
