#!/bin/sh
# Builds and tries Rollcage with the newest GCC and libraries, as a user of a new distribution would.
set -eu
cd -P "$(dirname "$0")/.."
# shellcheck source=tools/fetch.sh
. tools/fetch.sh

compiler_environment gcc-16 gxx_impl_linux-64=16 sysroot_linux-64=2.34 ccache=4 cli11=2.7 fmt=12 nlohmann_json=3.12 \
  tomlplusplus=3.3 xxhash=0.8 elfutils=0.194 zlib=1 bzip2=1 liblzma-static=5 lz4-c-static=1 lz4-c=1 zstd-static=1
# shellcheck disable=SC2086 # a list of options
cmake --preset newest --log-level=WARNING "-DROLLCAGE_TOOLCHAIN_PREFIX=$prefix" ${CMAKE_FLAGS:-} >/dev/null
cmake --build --preset newest -j "${JOBS:-$(nproc)}"
cmake --install build/newest >/dev/null
examples/demo.sh "$PWD/build/newest/stage" "$PWD/build/newest/demo"
