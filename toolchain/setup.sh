#!/bin/sh
# Installs what is missing, and says nothing if nothing is.
#   toolchain/setup.sh build   what ffmafix and the samples need
#   toolchain/setup.sh test    also the test libraries, nvdisasm, cuobjdump and CUDA 12.9 (default)
#   toolchain/setup.sh lint    also clang-format, clang-tidy, ShellCheck, ruff and mypy
# Libraries come from apt, as root or through sudo. CUDA's tools come from conda-forge into
# .toolkits/. What cannot be installed gets a note: the build or the test that needs it says more.
set -eu
cd "$(dirname "$0")/.."
. toolchain/common.sh
toolkits=$PWD/.toolkits

build_packages="g++ cmake make libfmt-dev libexpected-dev nlohmann-json3-dev libcli11-dev
  libboost-dev libzstd-dev liblz4-dev libxxhash-dev"
test_packages="libgtest-dev libgmock-dev librapidcheck-dev libmpfr-dev libbenchmark-dev
  ninja-build meson ccache python3"
lint_packages="git clang-format-14 clang-tidy-14 shellcheck python3-venv"

note() { echo "setup: $*" >&2; }
have() { command -v "$1" >/dev/null; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else have sudo && sudo "$@"; fi
}

# shellcheck disable=SC2086 # the lists are split into package names
install_packages() {
  have dpkg-query || { note "there is no apt here; install the equivalents of:" $1; return; }
  missing=
  for package in $1; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
      missing="$missing $package"
  done
  [ -n "$missing" ] || return 0
  note "installing$missing"
  as_root apt-get update -qq || true
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing \
    >/dev/null || note "that failed; as root, run: apt-get install$missing"
}

# install_cuda FOLDER RELEASE [PACKAGE...], with nvdisasm and cuobjdump
install_cuda() {
  name=$1 release=$2
  shift 2
  [ ! -x "$toolkits/$name/bin/nvdisasm" ] || return 0
  for conda in micromamba mamba conda; do
    have $conda || continue
    note "installing .toolkits/$name"
    rm -rf "${toolkits:?}/$name"
    $conda create -q -y -p "$toolkits/$name" --override-channels -c conda-forge \
      "cuda-version=$release" cuda-nvdisasm cuda-cuobjdump "$@" >/dev/null && return
    rm -rf "${toolkits:?}/$name"
  done
  note "going on without .toolkits/$name, which needs micromamba or conda and conda-forge"
}

install_older_toolkit() {
  install_cuda cuda-12.9 12.9 cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static cuda-cccl
}

# nvdisasm analyses only the cubins of its own release.
install_matching_tools() {
  bin=$(dirname "$(readlink -f "$1")")
  [ ! -x "$bin/nvdisasm" ] || [ ! -x "$bin/cuobjdump" ] || return 0
  release=$("$1" --version | sed -n 's/.*release \([0-9.]*\),.*/\1/p')
  install_cuda "tools-$release" "$release"
}

install_python_linters() {
  [ ! -x "$toolkits/venv/bin/mypy" ] || return 0
  note "installing ruff and mypy into .toolkits/venv"
  python3 -m venv "$toolkits/venv"
  "$toolkits/venv/bin/pip" install -q --disable-pip-version-check 'ruff==0.6.*' 'mypy==1.11.*'
}

level=${1:-test}
case $level in
  build) install_packages "$build_packages" ;;
  test) install_packages "$build_packages $test_packages" ;;
  lint) install_packages "$build_packages $test_packages $lint_packages" && install_python_linters ;;
  *) note "usage: toolchain/setup.sh [build|test|lint]" && exit 2 ;;
esac

add_cuda_to_path
if [ "$level" != build ] || ! have nvcc; then install_older_toolkit; fi
if [ "$level" != build ] && have nvcc; then install_matching_tools "$(command -v nvcc)"; fi
