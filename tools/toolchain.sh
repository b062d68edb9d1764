#!/bin/sh
# Chooses what builds Rollcage: toolchain.sh pip|make. Prints nothing if the system has it all. Else it fetches a
# compiler and libraries for glibc 2.28 from conda-forge, and prints their folder.
# ROLLCAGE_TOOLCHAIN=system or conda makes the choice.
set -eu
cd -P "$(dirname "$0")/.."
# shellcheck source=tools/fetch.sh
. tools/fetch.sh
front=$1

# is_at_least WANTED VERSION
is_at_least() { printf '%s\n' "$1" "$2" | sort -C -V; }

# Prints the first thing that the system lacks. pip brings its own CMake and Ninja, and builds no tests.
first_lack() {
  compiler=${CXX:-c++}
  machine=$($compiler -dumpmachine 2>/dev/null) || { echo "there is no C++ compiler" && return; }
  case $machine in *conda*) echo "the compiler would tie Rollcage to its conda environment" && return ;; esac
  tests=
  if [ "$front" = make ]; then
    is_at_least 3.22 "$(cmake --version 2>/dev/null | sed -n 's/^cmake version //p')" ||
      { echo "there is no CMake 3.22 or later" && return; }
    ninja --version >/dev/null 2>&1 || { echo "there is no Ninja" && return; }
    find_python 9 ensurepip >/dev/null || { echo "there is no Python 3.9 or later with venv" && return; }
    tests="-DFOR_TESTS -lgtest -ltsan"
  fi
  mkdir -p build
  # shellcheck disable=SC2086 # lists of words
  errors=$(LC_ALL=C $compiler ${CXXFLAGS:-} tools/probe.cpp -o build/probe ${LDFLAGS:-} -std=c++2a -pthread \
    -static-libstdc++ -static-libgcc -Wl,-Bstatic -ldw -lelf -lz -lbz2 -llzma -llz4 -lzstd -lsupc++ \
    -Wl,-Bdynamic -ldl $tests 2>&1) ||
    echo "${errors:-the compiler failed}" | sed -n 's/.*#error //; /^the \|^fmt \|error\|cannot\|undefined\|relocation/{p;q;}; $p'
  rm -f build/probe
}

glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null) || glibc="no glibc"
if [ "$(uname -m)" != x86_64 ] || [ "$glibc" = "no glibc" ] || ! is_at_least "glibc 2.28" "$glibc"; then
  fail "Rollcage needs x86-64 Linux with glibc 2.28 or later; this is $(uname -m) with $glibc."
fi

case ${ROLLCAGE_TOOLCHAIN:-} in
  conda) ;;
  system | "")
    lack=$(first_lack)
    [ -n "$lack" ] || exit 0
    [ -z "${ROLLCAGE_TOOLCHAIN:-}" ] || fail "the system's tools cannot build Rollcage: $lack."
    [ -f build/toolchains/gcc-12/.recipe ] || say "not using the system's tools: $lack"
    ;;
  *) fail "ROLLCAGE_TOOLCHAIN is '$ROLLCAGE_TOOLCHAIN'; it may be system or conda." ;;
esac

# The oldest GCC that builds Rollcage, so that a program built with any later one can use the C++ library.
compiler_environment gcc-12 gxx_impl_linux-64=12 sysroot_linux-64=2.28 cmake=4 ninja=1 ccache=4 python=3.11 \
  cli11=2.3 fmt=9 nlohmann_json=3.12 tomlplusplus=3.3 xxhash=0.8 gtest=1.14 \
  elfutils=0.194 zlib=1 bzip2=1 liblzma-static=5 lz4-c-static=1 lz4-c=1 zstd-static=1
echo "$prefix"
