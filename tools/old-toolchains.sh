#!/bin/sh
# Installs the old compilers and Numbas of `make test-old-toolchains` into build/toolchains, from conda-forge.
# About 1 GB is downloaded. Needs micromamba, mamba or conda.
set -eu
cd "$(dirname "$0")/.."

environment() {
  prefix=$PWD/build/toolchains/$1
  shift
  [ ! -d "$prefix/conda-meta" ] || return 0
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "old-toolchains: install micromamba, mamba or conda first" >&2
    exit 1
  }
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" || {
    rm -rf "$prefix"
    exit 1
  }
}

environment cuda-12.4 cuda-version=12.4 libnvjitlink=12.4 cuda-nvrtc=12.4
environment numba-0.49 python=3.6 numba=0.49.1 cudatoolkit=10.2 setuptools
environment numba-0.59 python=3.11 numba=0.59.0 numpy=1.26 cuda-version=12.2 cuda-nvcc-tools cuda-nvvm-impl \
  cuda-nvvm-tools
