# shellcheck shell=sh
# Functions that fetch packages into build/, for a script that runs at the top of the checkout. None needs root.

say() { echo "setup: $*" >&2; }
fail() { say "$@" && exit 1; }

# unreachable WHAT SOURCE
unreachable() {
  fail "could not fetch $1 from $2, for the reason above. If there is no network here, see docs/install.md."
}

# once FOLDER RECIPE COMMAND...: has the command make the folder, unless it has made it to the end from this recipe.
once() {
  made=$1 recipe="$2 in $PWD"
  shift 2
  [ "$(cat "$made/.recipe" 2>/dev/null)" != "$recipe" ] || return 0
  rm -rf "$made"
  ("$@")
  echo "$recipe" >"$made/.recipe"
}

# find_python MINOR [MODULE]: prints a CPython 3 of that version or later, which has the module.
find_python() {
  for candidate in "${PYTHON:-python3}" python3 $(seq -f python3.%g 15 -1 "$1"); do
    "$candidate" -c "import sys, ${2:-sys}; assert sys.version_info >= (3, $1); print(sys.executable)" 2>/dev/null &&
      return
  done
  return 1
}

# pip_with PYTHON OPTION...: `pip install`, whatever the user's settings say of where to install.
pip_with() {
  interpreter=$1
  shift
  PIP_USER=0 PIP_REQUIRE_VIRTUALENV=0 PIP_ROOT_USER_ACTION=ignore "$interpreter" -m pip install --quiet \
    --no-cache-dir --disable-pip-version-check "$@" >&2 || unreachable "$*" PyPI
}

pip_install() { pip_with build/venv/bin/python "$@"; }

# Debian and Ubuntu may have no Python, and leave pip out of it. Anyone may download both with apt, given a place
# for its files. It is told that nothing is installed, so the copy is whole, and takes only glibc from the system.
unpack_debians_python() {
  say "fetching Python and pip from the system's package sources"
  mkdir -p build/cache/apt/lists/partial build/cache/apt/archives/partial
  cd build/cache/apt || exit
  : >status
  set -- -qq -o "Dir::State::lists=$PWD/lists" -o "Dir::State::status=$PWD/status" -o "Dir::Cache=$PWD" \
    -o Dir::Cache::archives=archives -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)"
  apt-get "$@" update >&2 || true # one source that answers is enough
  apt-get "$@" install --download-only --no-install-recommends python3-pip >&2 ||
    unreachable Python "the system's package sources"
  rm -f archives/libc6_*
  for package in archives/*.deb; do dpkg-deb --extract "$package" root; done
  # shellcheck disable=SC2016 # for the script to expand
  printf '%s\n' '#!/bin/sh' 'root=${0%/*}/root' \
    'LD_LIBRARY_PATH=$root/usr/lib/x86_64-linux-gnu:$root/lib/x86_64-linux-gnu exec "$root/usr/bin/python3" "$@"' >python
  chmod +x python
}

# Leaves in $python one that can install py-rattler, the conda project's own library.
choose_python_with_pip() {
  if python=$(find_python 8 pip); then return; fi
  if python=$(find_python 8 ensurepip); then
    once build/cache/venv "$python" "$python" -m venv build/cache/venv
    python=build/cache/venv/bin/python
    return
  fi
  if command -v apt-get >/dev/null; then
    once build/cache/apt python unpack_debians_python
    python=build/cache/apt/python
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 8))'; then return; fi
  fi
  fail "fetching from conda-forge takes conda, mamba, micromamba or Python 3.8 or later with pip, and none is on PATH."
}

create_with_rattler() {
  if ! python=$(find_python 8 rattler); then
    choose_python_with_pip
    once build/cache/rattler "$python" pip_with "$python" --only-binary :all: --target build/cache/rattler \
      'py-rattler>=0.25,<0.31'
  fi
  PYTHONPATH=build/cache/rattler${PYTHONPATH:+:$PYTHONPATH} "$python" -B tools/conda_create.py \
    "$prefix" build/cache/rattler-packages "$@" || unreachable "the packages of ${prefix##*/}" conda-forge
}

create_environment() {
  say "fetching ${prefix#"$PWD"/} from conda-forge"
  # The user's own conda comes first, since it knows their mirror. In a shell it is often only a function.
  for conda in micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
    command -v "$conda" >/dev/null || continue
    CONDA_PKGS_DIRS=$PWD/build/cache/conda XDG_CACHE_HOME=$PWD/build/cache CONDA_REGISTER_ENVS=false \
      "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 ||
      unreachable "the packages of ${prefix##*/}" conda-forge
    return
  done
  create_with_rattler "$@"
}

# environment NAME PACKAGE...: makes build/toolchains/NAME from conda-forge, and leaves its path in $prefix.
environment() {
  prefix=$PWD/build/toolchains/$1
  shift
  mkdir -p build/toolchains
  once "$prefix" "$*" create_environment "$@"
}

# compiler_environment NAME PACKAGE...: the same for one with GCC, which gets its usual names.
compiler_environment() {
  environment "$@" binutils
  [ ! -e "$prefix/bin/c++" ] || return 0
  # These put the environment on the run path of all that is linked, and break if its path has a space.
  rm -f "$prefix"/lib/gcc/*/*/specs
  # The programs that tests compile do need it there, since the system's libstdc++ or libasan may be older.
  for name in gcc g++; do
    # shellcheck disable=SC2016 # for the script to expand
    printf '#!/bin/sh\nlib=${0%%/*}/../lib\nexec "${0%%/*}/%s" "-Wl,-rpath,$lib,-rpath-link,$lib" "$@"\n' \
      "x86_64-conda-linux-gnu-$name" >"$prefix/bin/$name"
    chmod +x "$prefix/bin/$name"
  done
  ln -sf gcc "$prefix/bin/cc"
  ln -s g++ "$prefix/bin/c++"
}
