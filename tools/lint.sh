#!/bin/sh
# Every linter over the whole tree. Needs the generated sources of the sanitize preset.
set -eu
cd -P "$(dirname "$0")/.."
files() { git ls-files -z --cached --others --exclude-standard "$@"; }

files '*.cpp' '*.hpp' '*.cu' | xargs -0 clang-format --dry-run --Werror
files '*.sh' .ci/run | xargs -0 shellcheck
build/venv/bin/ruff check --quiet
build/venv/bin/ruff format --check --quiet
build/venv/bin/mypy
tools/check_includes.py src

# That preset compiles each folder as one unit, so the system headers are read once a folder. Version 22 does not
# search them, and takes half the time. It also sees deprecated calls inside GCC 12's library, which the build does not.
tidy=$(command -v run-clang-tidy-22 || echo run-clang-tidy)
"$tidy" -quiet -p build/sanitize -j "$(nproc)" -config "$(cat .clang-tidy)" \
  -extra-arg=-Wno-deprecated-declarations '\.(cpp|cxx)$' >build/clang-tidy.log 2>&1 || {
  grep -E -A3 'error:|warning:' build/clang-tidy.log || cat build/clang-tidy.log
  exit 1
}
