#!/bin/sh
# Installs what is missing on Debian or Ubuntu: setup.sh build|test|sanitize|lint. Each includes those before it.
# System packages come from apt; everything else stays inside build/.
set -eu
cd "$(dirname "$0")/.."
level=${1:-build}

packages="g++ cmake ninja-build python3 python3-venv ca-certificates libcli11-dev libfmt-dev nlohmann-json3-dev
  libtomlplusplus-dev libxxhash-dev libzstd-dev liblz4-dev libdw-dev libelf-dev zlib1g-dev liblzma-dev libbz2-dev
  libgtest-dev libbenchmark-dev"
[ "$level" = build ] || packages="$packages libjemalloc2 libc6-i386 valgrind openmpi-bin"
# Ubuntu has Chromium only as a snap; the test of the HTML report is skipped without a browser.
[ "$level" = build ] || ! grep -qs '^ID=debian' /etc/os-release || packages="$packages chromium fonts-dejavu-core"
case $level in sanitize | lint) packages="$packages clang libclang-rt-dev lld llvm" ;; esac
[ "$level" != lint ] || packages="$packages clang-format clang-tidy shellcheck"

install_packages() {
  missing=
  for package; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
  done
  [ -n "$missing" ] || return 0
  echo "setup: installing$missing"
  as_root=
  [ "$(id -u)" = 0 ] || as_root=sudo
  $as_root apt-get update -qq
  # shellcheck disable=SC2086 # one word a package
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
}

pip_install() {
  [ -x build/venv/bin/pip ] || python3 -m venv build/venv
  build/venv/bin/pip install --quiet --disable-pip-version-check "$@"
}

if command -v apt-get >/dev/null; then
  # shellcheck disable=SC2086 # one word a package
  install_packages $packages
  if [ "$level" = lint ] && apt-cache show clang-tidy-22 >/dev/null 2>&1; then install_packages clang-tidy-22; fi
else
  echo "setup: no apt here; install the equivalents of: $packages" >&2
fi

if ! tools/find-cuda.sh >/dev/null; then
  echo "setup: no CUDA 13.0 toolkit; installing NVIDIA's wheels into build/cuda"
  pip_install --upgrade --target build/cuda 'nvidia-cuda-runtime==13.0.*' 'nvidia-cuda-nvcc==13.0.*' \
    'nvidia-cuda-crt==13.0.*' 'nvidia-cuda-cccl==13.0.*' 'nvidia-nvvm==13.0.*' 'nvidia-cuda-nvrtc==13.0.*' \
    'nvidia-nvjitlink==13.0.*' 'nvidia-cuda-profiler-api==13.0.*'
fi

# The hooks are made from the newest headers, whichever toolkit builds the rest.
grep -qs '^#define CUDA_VERSION 13050' build/driver-headers/nvidia/cu13/include/cuda.h ||
  pip_install --upgrade --no-deps --target build/driver-headers 'nvidia-cuda-runtime==13.5.*' \
    'nvidia-cuda-profiler-api==13.5.*'
if [ ! -f build/nccl-headers/nccl.h ]; then
  pip_install --upgrade --no-deps --target build/nccl-wheel 'nvidia-nccl-cu13==2.32.*'
  mv build/nccl-wheel/nvidia/nccl/include build/nccl-headers
  rm -r build/nccl-wheel
fi

[ "$level" = build ] || [ -x build/venv/bin/pytest ] || pip_install 'pytest>=8,<10' 'pytest-xdist>=3,<4'
[ "$level" = build ] || build/venv/bin/python -c 'import numpy' 2>/dev/null || pip_install 'numpy>=1.26,<3'
[ "$level" != lint ] || [ -x build/venv/bin/mypy ] || pip_install 'ruff==0.14.*' 'mypy==1.18.*'
