#!/bin/sh
# Builds the wheel for glibc 2.28 and newer into build/dist. Needs micromamba, mamba or conda, for that glibc.
set -eu
cd "$(dirname "$0")/.."
# shellcheck source=tools/conda.sh
. tools/conda.sh

environment glibc-2.28 sysroot_linux-64=2.28
build/venv/bin/pip install --quiet --disable-pip-version-check auditwheel patchelf
rm -rf build/dist build/plain-wheel
build/venv/bin/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir build/plain-wheel . \
  --config-settings build-dir=build/wheel \
  --config-settings "cmake.define.ROLLCAGE_GLIBC_SYSROOT=$PWD/build/toolchains/glibc-2.28/x86_64-conda-linux-gnu/sysroot"
# It refuses the tag if any symbol is newer.
PATH=$PWD/build/venv/bin:$PATH auditwheel repair --only-plat --plat manylinux_2_28_x86_64 --wheel-dir build/dist \
  build/plain-wheel/*.whl
