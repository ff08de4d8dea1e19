# shellcheck shell=sh
# What samples/run, tests/run and .ci/run share. They work in the repository's root.

# Without an nvcc on PATH: a toolkit in a usual place, else the one that setup.sh installs.
add_cuda_to_path() {
  for home in "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda "$PWD/.toolkits/cuda-12.9"; do
    command -v nvcc >/dev/null && return
    [ -z "$home" ] || [ ! -x "$home/bin/nvcc" ] || PATH=$PATH:$home/bin
  done
}

# configure FOLDER [CMAKE_OPTION...]; quiet unless it fails.
configure() {
  folder=$1
  shift
  if [ ! -e "$folder/CMakeCache.txt" ] && command -v ninja >/dev/null; then set -- -G Ninja "$@"; fi
  cmake -S . -B "$folder" "$@" >/dev/null
}

# build FOLDER [TARGET]
build() {
  cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${2:-all}"
}

# run_tests FOLDER [CTEST_OPTION...]; leaves FOLDER/results.xml.
run_tests() {
  folder=$1
  shift
  rm -f "$folder/results.xml"
  ctest --test-dir "$folder" --parallel "$(nproc)" --timeout 1800 --no-tests=error \
    --output-on-failure --test-output-size-passed 65536 --output-junit results.xml "$@"
}
