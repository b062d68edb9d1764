#!/bin/sh
# Installs the old compilers and Numbas of `make test-old-toolchains` into build/toolchains, from conda-forge.
# About 1 GB is downloaded.
set -eu
cd -P "$(dirname "$0")/.."
# shellcheck source=tools/fetch.sh
. tools/fetch.sh

environment cuda-12.4 cuda-version=12.4 libnvjitlink=12.4 cuda-nvrtc=12.4 cuda-nvcc-tools
environment numba-0.49 python=3.6 numba=0.49.1 cudatoolkit=10.2 setuptools
environment numba-0.59 python=3.11 numba=0.59.0 numpy=1.26 cuda-version=12.2 cuda-nvcc-tools cuda-nvvm-impl \
  cuda-nvvm-tools
