# cmake -S . -B build -DCMAKE_TOOLCHAIN_FILE=PREFIX/share/ffmafix/ffmafix.cmake \
#       -DCMAKE_PREFIX_PATH=PREFIX -DCMAKE_CUDA_ARCHITECTURES=80
# cmake --build build
cmake_minimum_required(VERSION 3.18)
project(polynomial LANGUAGES CXX CUDA)

find_package(CUDAToolkit REQUIRED)

add_library(horner STATIC horner.cu)
add_executable(polynomial polynomial.cu)
target_link_libraries(polynomial PRIVATE horner CUDA::cudart_static)
set_target_properties(horner polynomial PROPERTIES CUDA_SEPARABLE_COMPILATION ON)

# All that the project knows of ffmafix, and optional: it also catches FFMA in prebuilt libraries.
find_package(ffmafix QUIET)
if(ffmafix_FOUND)
  ffmafix_audit(polynomial)
endif()
