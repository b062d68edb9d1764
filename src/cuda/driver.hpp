#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <type_traits>

#include "cuda_functions.hpp"

// The one way in which Rollcage calls the driver. cuda.h is read so that each version of a function has its
// own name, such as cuMemAlloc_v2.
namespace rollcage::cuda {

// Null for those that the driver lacks. In the guard, calls through these are not hooked. It has no
// destructor, so it serves during exit.
extern Functions real;

// Fills `real`. `find` gives a symbol's address, or null.
void use_driver(const std::function<void*(const char* symbol)>& find);

// Calls a function of `real` that an older driver may lack.
template <class Function, class... Arguments>
CUresult ask(Function function, Arguments... arguments) {
  return function ? function(arguments...) : CUDA_ERROR_NOT_SUPPORTED;
}

// An argument or handle as the recorder and the tracker hold it.
template <class T>
uint64_t word(T value) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<uint64_t>(value);
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(value);
  } else {
    uint64_t start = 0;
    std::memcpy(&start, &value, sizeof value < sizeof start ? sizeof value : sizeof start);
    return start;
  }
}

}  // namespace rollcage::cuda
