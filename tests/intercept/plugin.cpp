#include <cuda.h>

extern "C" [[gnu::visibility("default")]] int mistake() {
  cuInit(0);
  return cuStreamQuery(reinterpret_cast<CUstream>(0x1234));
}
