#!/bin/sh
# One program three times: bare, under Rollcage with its repairs off, and under Rollcage. Needs no GPU.
# Fails unless each run ends as it is said to.
set -u
top=$(cd "$(dirname "$0")/.." && pwd)
cuda=$("$top/tools/find-cuda.sh") || exit
library=$cuda/lib64/libnvJitLink.so.13
[ -e "$library" ] || library=$cuda/lib/libnvJitLink.so.13
stage=${1:-$top/build/stage}
work=${2:-$top/build/demo}
mkdir -p "$work" && cd "$work" && rm -rf rollcage-reports && cp "$top/examples/link_kernel.py" . || exit
export PATH="$stage/bin:$PATH" ROLLCAGE_CACHE_DIR="$work/cache"
# shellcheck disable=SC3045 # every shell on Linux has it
ulimit -c 0

# show TITLE STATUS [LAUNCHER...]
show() {
  title=$1 expected=$2
  shift 2
  printf '\n== %s\n$ %spython3 link_kernel.py\n' "$title" "${*:+$* }"
  "$@" python3 link_kernel.py "$library" 2>&1
  status=$?
  echo "exit status $status"
  # The linker corrupts its heap, which on some systems ends in an abort instead.
  [ "$status" = "$expected" ] || [ "$status $expected" = "134 139" ] || { echo "demo: expected exit status $expected" >&2 && exit 1; }
}

show "Without Rollcage, NVIDIA's linker takes the program down" 139
show "With repairs off, the crash is an ordinary error with a cause" 1 rollcage --no-repair
show "By default the program just works" 0 rollcage
printf '\nThe incidents are in %s/rollcage-reports\n' "$work"
