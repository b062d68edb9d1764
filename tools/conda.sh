# shellcheck shell=sh
# environment NAME PACKAGE...: makes build/toolchains/NAME from conda-forge, unless it is there.
environment() {
  prefix=$PWD/build/toolchains/$1
  shift
  [ ! -d "$prefix/conda-meta" ] || return 0
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "$0: install micromamba, mamba or conda first" >&2
    exit 1
  }
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" || {
    rm -rf "$prefix"
    exit 1
  }
}
