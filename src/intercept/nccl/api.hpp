#pragma once

// nccl.h takes nothing from the CUDA runtime's headers but these types, and they need the whole toolkit.
#define __CUDA_RUNTIME_H__
#define __CUDA_FP16_H__
#define CUDART_VERSION 0
using cudaEvent_t = struct CUevent_st*;
using cudaStream_t = struct CUstream_st*;

#include <nccl.h>
