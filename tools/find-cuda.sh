#!/bin/sh
# Prints the root of a CUDA 13 toolkit with the headers and compilers that the build and tests use.
# Fails if there is none; tools/setup.sh then installs NVIDIA's wheels into build/cuda.
top=$(cd "$(dirname "$0")/.." && pwd)
nvcc=$(command -v nvcc) && nvcc=$(readlink -f "$nvcc")
for root in "$top/build/cuda/nvidia/cu13" "${CUDA_HOME:-}" "${nvcc%/bin/nvcc}" /usr/local/cuda; do
  if grep -qs '^#define CUDA_VERSION 130' "$root/include/cuda.h" && [ -x "$root/bin/nvcc" ] &&
    [ -f "$root/include/nvrtc.h" ] && [ -f "$root/include/nvJitLink.h" ]; then
    echo "$root"
    exit 0
  fi
done
exit 1
