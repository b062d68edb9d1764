#include "intercept/driver/devices.hpp"

namespace rollcage::intercept::driver {

int driver_version() {
  int version = 0;
  ask(real.cuDriverGetVersion, &version);
  return version;
}

CUdevice current_device() {
  CUdevice device = 0;
  ask(real.cuCtxGetDevice, &device);
  return device;
}

uint32_t attribute(CUdevice_attribute name, CUdevice device) {
  int value = 0;
  ask(real.cuDeviceGetAttribute, &value, name, device);
  return value;
}

uint64_t attribute(CUfunction_attribute name, Kind kind, uint64_t function) {
  int value = 0;
  if (kind == Kind::kernel) {
    ask(real.cuKernelGetAttribute, &value, name, reinterpret_cast<CUkernel>(function), current_device());
  } else {
    ask(real.cuFuncGetAttribute, &value, name, reinterpret_cast<CUfunction>(function));
  }
  return value;
}

int architecture(CUdevice device) {
  return static_cast<int>(10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) +
                          attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
}

bool is_unknown_to_driver(uint64_t address) {
  // The plural form answers 0 for an unknown address, where the singular would fail and write to the driver's
  // log.
  CUpointer_attribute question = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* answer = &type;
  return ask(real.cuPointerGetAttributes, 1U, &question, &answer, CUdeviceptr{address}) == CUDA_SUCCESS &&
         type == 0;
}

}  // namespace rollcage::intercept::driver
