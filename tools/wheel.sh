#!/bin/sh
# Builds the wheel for glibc 2.28 and newer into build/dist, the way that `pip install` builds.
set -eu
cd -P "$(dirname "$0")/.."
# shellcheck source=tools/fetch.sh
. tools/fetch.sh

pip_install 'auditwheel>=6,<7' 'patchelf>=0.17,<0.20'
# At this depth its compiler's command lines are those of build/release, whose objects ccache then supplies.
rm -rf build/dist build/wheel
ROLLCAGE_TOOLCHAIN=conda CMAKE_ARGS=${CMAKE_FLAGS:-} build/venv/bin/python -m pip wheel --quiet --no-cache-dir \
  --disable-pip-version-check --no-deps --wheel-dir build/wheel/plain . --config-settings build-dir=build/wheel
# It refuses the tag if any symbol is newer.
PATH=$PWD/build/venv/bin:$PATH auditwheel repair --only-plat --plat manylinux_2_28_x86_64 --wheel-dir build/dist \
  build/wheel/plain/*.whl
