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

# Debian and Ubuntu leave pip out of their Python. Anyone may download it with apt, given a place for apt's lists.
# Prints the PYTHONPATH for it.
unpack_debians_pip() (
  rm -rf build/cache/apt
  mkdir -p build/cache/apt/partial
  cd build/cache/apt || exit
  set -- -qq -o "Dir::State::lists=$PWD" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)"
  apt-get "$@" update >&2 || true # one source that answers is enough
  # The names vary with the release. An old pip also needs the part of distutils that is packaged apart.
  for name in python3-pip-whl python-pip-whl python3-distutils; do
    if apt-get "$@" download $name 2>/dev/null; then dpkg-deb --extract "$name"_*.deb .; fi
  done
  [ -d usr/share/python-wheels ] || unreachable pip "the system's package sources"
  for part in usr/lib/python3.*/distutils; do
    [ ! -d "/$part" ] || { cp -r "/$part" . && cp -r "$part" .; }
  done
  printf '%s:' "$PWD"/usr/share/python-wheels/*.whl
  echo "$PWD"
)

# Installs py-rattler, the conda project's own library, for $python.
install_rattler() {
  if ! "$python" -c 'import pip' 2>/dev/null; then
    if "$python" -c 'import ensurepip' 2>/dev/null; then
      "$python" -m venv --clear build/cache/venv
      python=build/cache/venv/bin/python
    elif command -v apt-get >/dev/null; then
      PYTHONPATH=$(unpack_debians_pip)
      export PYTHONPATH
    else
      fail "$python has no pip, and there is no conda. Put either on PATH."
    fi
  fi
  pip_with "$python" --only-binary :all: --target build/cache/rattler 'py-rattler>=0.25,<0.31'
}

create_with_rattler() {
  if ! python=$(find_python 8 rattler); then
    python=$(find_python 8) ||
      fail "fetching from conda-forge takes conda, mamba, micromamba or Python 3.8 or later, and none is on PATH."
    once build/cache/rattler "$python" install_rattler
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
