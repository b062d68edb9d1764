#!/bin/sh
# run.sh quick|SECONDS [TARGET...]: fuzzes each target, or those named, one on each core. `make fuzz` builds them first.
# quick: a fixed number of runs from the seeds alone, the same each time.
# SECONDS: that long for each, adding to the corpus that earlier runs left.
set -eu
length=$1
shift
build=$(cd "$(dirname "$0")/../.." && pwd)/build/fuzz
[ "$length" != quick ] || build=${build%/*}/sanitize
fuzz=$build/tests/fuzz
# shellcheck disable=SC2046 # one word a target
[ $# -gt 0 ] || set -- $("$fuzz")
if [ $# -gt 1 ]; then
  printf '%s\n' "$@" | xargs -n 1 -P "$(nproc)" "$0" "$length"
  exit
fi
target=$1

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$build/found"
export UBSAN_OPTIONS=print_stacktrace=1

if [ "$length" = quick ]; then
  corpus=$scratch/corpus-$target
  case $target in
    ptx | ir | incident | cache-entry) runs=300 ;;
    *) runs=1500 ;;
  esac
  # Compared strings include the scratch folder's name. Looking for leaks needs ptrace, which may be forbidden.
  options="-seed=1 -runs=$runs -reload=0 -use_cmp=0 -detect_leaks=0"
  export ASAN_OPTIONS=detect_leaks=0
else
  corpus=$build/corpus/$target
  options="-max_total_time=$length -timeout=10"
fi
mkdir -p "$corpus" "$scratch/$target"
(cd "$corpus" && "$fuzz" --target="$target" --seed)
log=$build/$target.log
# shellcheck disable=SC2086 # one word an option
(cd "$scratch/$target" && "$fuzz" --target="$target" $options -max_len=16384 \
  -artifact_prefix="$build/found/$target-" "$corpus") >"$log" 2>&1 || {
  tail -n 80 "$log"
  exit 1
}
printf '%-12s %s\n' "$target" "$(grep DONE "$log")"
