#include "clients/cupy.hpp"

#include "clients/python/interpreter.hpp"

namespace rollcage::clients {
namespace {

constexpr char kCuPy[] = "CuPy";

Arrays* cupy_arrays;

// python/guest/cupy_pool.py calls these through ctypes.
uint64_t allocate_for_cupy(uint64_t size, int device, uint64_t stream) {
  return cupy_arrays->allocate({kCuPy, device, stream}, size);
}

void free_for_cupy(uint64_t address) {
  cupy_arrays->free(kCuPy, address);
}

void fill_cupys_pool(bool on) {
  cupy_arrays->fill_pool(on);
}

uint64_t bytes_of_cupy(int device, bool with_freed) {
  const tracker::Usage usage = cupy_arrays->usage(kCuPy, device, nullptr);
  return usage.aligned.current + (with_freed ? usage.reserved.current - usage.paged.current : 0);
}

void empty_cupys_cache() {
  cupy_arrays->empty_cache();
}

}  // namespace

void guard_cupy(Arrays& arrays) {
  if (!python::interpreter()) return;
  cupy_arrays = &arrays;
  const python::Visit visit;
  if (python::Object* guard = python::guest_function("cupy_pool", "guard_once_imported")) {
    const python::Reference done(python::api().call(guard, "KKKKK", allocate_for_cupy, free_for_cupy,
                                                    fill_cupys_pool, bytes_of_cupy, empty_cupys_cache));
  }
}

}  // namespace rollcage::clients
