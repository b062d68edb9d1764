#!/bin/sh
# Installs the clients, launcher and Pythons of `make test-clients` into build/toolchains.
# About 1.5 GB is downloaded.
set -eu
cd -P "$(dirname "$0")/.."
# shellcheck source=tools/fetch.sh
. tools/fetch.sh

environment pycuda python=3.12 pycuda=2025.1.2 cuda-version=12.9
environment julia julia=1.12
environment julia-1.10 julia=1.10
environment openmpi openmpi
for version in 3.9 3.10 3.12 3.13 3.14 3.15; do
  environment "python-$version" "python=$version"
done
for version in 3.13 3.14; do
  environment "python-${version}t" "python=$version.*=*_cp3${version#3.}t"
done
once build/toolchains/numba-0.62 0.62.1 pip_install --target build/toolchains/numba-0.62 numba==0.62.1
