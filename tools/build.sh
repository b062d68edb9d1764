#!/bin/sh
# Configures and builds with the toolchain that tools/setup.sh has chosen: build.sh PRESET [OPTION OF cmake --build...]
set -eu
cd -P "$(dirname "$0")/.."
preset=$1 tree=build/$1
shift

toolchain=
[ ! -L build/toolchain ] || toolchain=$PWD/build/$(readlink build/toolchain)

# A tree serves one compiler. That of another is set aside, so that going back to it costs nothing.
aside() { echo "$tree.$(basename "${1:-system}")"; }
if [ -f "$tree/CMakeCache.txt" ]; then
  before=$(sed -n 's/^ROLLCAGE_TOOLCHAIN_PREFIX:[A-Z]*=//p' "$tree/CMakeCache.txt")
  source=$(sed -n 's/^CMAKE_HOME_DIRECTORY:INTERNAL=//p' "$tree/CMakeCache.txt")
  if [ "$(readlink -f "$source")" != "$(pwd -P)" ]; then
    rm -rf "$tree" "$tree".* # the checkout has been moved
  elif [ "$before" != "$toolchain" ]; then
    rm -rf "$(aside "$before")"
    mv "$tree" "$(aside "$before")"
    [ ! -d "$(aside "$toolchain")" ] || mv "$(aside "$toolchain")" "$tree"
  fi
fi

# shellcheck disable=SC2086 # a list of options
cmake --preset "$preset" --log-level=WARNING "-DROLLCAGE_TOOLCHAIN_PREFIX=$toolchain" ${CMAKE_FLAGS:-} >/dev/null
cmake --build --preset "$preset" -j "${JOBS:-$(nproc)}" "$@"
