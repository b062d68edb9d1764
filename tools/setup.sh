#!/bin/sh
# Provides what is missing: setup.sh build|test|sanitize|lint. Each includes those before it.
# It all goes into build/, except that root, or a user who sets SUDO, gets Debian's or Ubuntu's packages.
set -eu
cd -P "$(dirname "$0")/.."
# shellcheck source=tools/fetch.sh
. tools/fetch.sh
level=${1:-build}

# The sanitizers and linters are Clang's, and work with the system's libraries.
case $level in sanitize | lint) export ROLLCAGE_TOOLCHAIN=system ;; esac

packages=ca-certificates
[ "${ROLLCAGE_TOOLCHAIN:-}" = conda ] || packages="$packages g++ cmake ninja-build python3 python3-venv libcli11-dev
  libfmt-dev nlohmann-json3-dev libtomlplusplus-dev libxxhash-dev libzstd-dev liblz4-dev libdw-dev libelf-dev
  zlib1g-dev liblzma-dev libbz2-dev libgtest-dev"
[ "$level" = build ] || packages="$packages git libjemalloc2 libc6-i386 valgrind openmpi-bin groff-base"
# Ubuntu has Chromium only as a snap.
[ "$level" = build ] || ! grep -qs '^ID=debian' /etc/os-release || packages="$packages chromium fonts-dejavu-core"
case $level in sanitize | lint) packages="$packages clang libclang-rt-dev lld llvm" ;; esac
[ "$level" != lint ] || packages="$packages clang-format clang-tidy shellcheck"

install_packages() {
  missing=
  for package; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
  done
  [ -n "$missing" ] || return 0
  say "installing$missing"
  ${SUDO:-} apt-get update -qq || true # one source that answers is enough
  # shellcheck disable=SC2086 # one word a package
  ${SUDO:-} env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null ||
    say "apt could not install those; going on without them"
}

if command -v apt-get >/dev/null && { [ "$(id -u)" = 0 ] || [ -n "${SUDO:-}" ]; }; then
  # shellcheck disable=SC2086 # one word a package
  install_packages $packages
  if [ "$level" = lint ] && apt-cache show clang-tidy-22 >/dev/null 2>&1; then install_packages clang-tidy-22; fi
fi

case $level in sanitize) tools=clang++ ;; lint) tools="clang++ clang-format clang-tidy shellcheck" ;; *) tools= ;; esac
for tool in $tools; do
  command -v "$tool" >/dev/null || fail "this target needs the system's $tool. On Debian or Ubuntu, add SUDO=sudo."
done

# The Makefile puts the programs of build/toolchain first on PATH, and tools/build.sh builds with it.
choose_toolchain() {
  rm -f build/toolchain
  toolchain=$(tools/toolchain.sh make)
  [ -z "$toolchain" ] || ln -s "toolchains/${toolchain##*/}" build/toolchain
}
choose_toolchain

python=${toolchain:+$toolchain/bin/python3}
[ -n "$python" ] || python=$(find_python 9 ensurepip)
# This is the last of it to be made, and stops working if the checkout or its Python moves.
build/venv/bin/pip --version >/dev/null 2>&1 || "$python" -m venv --clear build/venv

fetch_cuda() {
  say "no CUDA 13.0 toolkit; fetching NVIDIA's wheels into build/cuda"
  pip_install --target build/cuda 'nvidia-cuda-runtime==13.0.*' 'nvidia-cuda-nvcc==13.0.*' \
    'nvidia-cuda-crt==13.0.*' 'nvidia-cuda-cccl==13.0.*' 'nvidia-nvvm==13.0.*' 'nvidia-cuda-nvrtc==13.0.*' \
    'nvidia-nvjitlink==13.0.*' 'nvidia-cuda-profiler-api==13.0.*'
}
if [ -d build/cuda ] || ! tools/find-cuda.sh >/dev/null; then once build/cuda 13.0 fetch_cuda; fi

# The tests have kernels, and nvcc refuses a compiler or a glibc that is much newer than itself.
if [ -z "$toolchain" ] && [ -z "${ROLLCAGE_TOOLCHAIN:-}" ] &&
  ! "$(tools/find-cuda.sh)/bin/nvcc" -ptx -x cu /dev/null -o build/probe.ptx >/dev/null 2>&1; then
  say "not using the system's tools: nvcc does not work with them"
  export ROLLCAGE_TOOLCHAIN=conda
  choose_toolchain
fi

# The hooks are made from the newest headers, whichever toolkit builds the rest.
once build/driver-headers 13.5 pip_install --no-deps --target build/driver-headers 'nvidia-cuda-runtime==13.5.*' \
  'nvidia-cuda-profiler-api==13.5.*'
fetch_nccl_headers() {
  rm -rf build/nccl-wheel
  pip_install --no-deps --target build/nccl-wheel 'nvidia-nccl-cu13==2.32.*'
  mv build/nccl-wheel/nvidia/nccl/include build/nccl-headers
  rm -r build/nccl-wheel
}
once build/nccl-headers 2.32 fetch_nccl_headers

# pip asks the network for nothing that it has.
[ "$level" = build ] || pip_install 'pytest>=8,<10' 'pytest-xdist>=3,<4' 'numpy>=1.26,<3'
[ "$level" != lint ] || pip_install 'ruff==0.14.*' 'mypy==1.18.*'
