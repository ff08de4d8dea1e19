# Builds a CMake project's CUDA code without FFMA:
#   cmake -S . -B build -DCMAKE_TOOLCHAIN_FILE=PREFIX/share/ffmafix/ffmafix.cmake
# docs/build-tools.md lists its variables.
cmake_policy(VERSION 3.18...3.25)

set(FFMAFIX_CHAIN_TOOLCHAIN "" CACHE FILEPATH "Another toolchain file, read before this one")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES FFMAFIX_CHAIN_TOOLCHAIN FFMAFIX_LAUNCHER)
if(FFMAFIX_CHAIN_TOOLCHAIN)
  include("${FFMAFIX_CHAIN_TOOLCHAIN}")
endif()

# Declares each setting as a cache variable, which starts from the environment variable of its
# name, and sets `result` to the options for those that have a value.
function(_ffmafix_options result)
  set(options "")
  foreach(name IN ITEMS mode card rules exact allow-arch written-fma keep-ptx strict report)
    string(MAKE_C_IDENTIFIER "FFMAFIX_${name}" variable)
    string(TOUPPER "${variable}" variable)
    if(NOT DEFINED ${variable})
      set(${variable} "$ENV{${variable}}" CACHE STRING "The value of --ffmafix-${name}")
    endif()
    if(NOT "${${variable}}" STREQUAL "")
      list(JOIN ${variable} "," value)
      list(APPEND options "--ffmafix-${name}=${value}")
    endif()
  endforeach()
  set(${result} "${options}" PARENT_SCOPE)
endfunction()

# Sets `result` to the option that names the real nvcc, if the project was given one in any way.
function(_ffmafix_nvcc_option result)
  set(in_toolkit "")
  if(EXISTS "${CUDA_TOOLKIT_ROOT_DIR}/bin/nvcc" AND CUDA_TOOLKIT_ROOT_DIR)
    set(in_toolkit "${CUDA_TOOLKIT_ROOT_DIR}/bin/nvcc")
  endif()
  foreach(choice IN ITEMS "${FFMAFIX_NVCC}" "${CMAKE_CUDA_COMPILER}" "$ENV{FFMAFIX_NVCC}"
                          "$ENV{CUDACXX}" "${CUDA_NVCC_EXECUTABLE}" "${in_toolkit}")
    if(choice AND NOT choice MATCHES "ffmafix-nvcc$")
      set(${result} "--ffmafix-nvcc=${choice}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  set(${result} "" PARENT_SCOPE)
endfunction()

# Writes a script that calls the wrapper with `options`. As the compiler, it brings them to every
# call: to compiler detection, try_compile, device links and custom commands too. Sets
# `versioned` to a copy whose path changes with the script.
function(_ffmafix_write_launcher file options versioned)
  _ffmafix_nvcc_option(nvcc_option)
  execute_process(COMMAND "${FFMAFIX_WRAPPER}" ${options} ${nvcc_option} --ffmafix-version
    OUTPUT_VARIABLE identity ERROR_VARIABLE problem RESULT_VARIABLE status)
  if(NOT status EQUAL 0 OR NOT identity MATCHES "\nreal nvcc: ([^\n]*)")
    message(FATAL_ERROR "${FFMAFIX_WRAPPER} does not work (${status}):\n${problem}")
  endif()
  set(FFMAFIX_NVCC "${CMAKE_MATCH_1}" CACHE FILEPATH "The real nvcc" FORCE)

  # The comment makes the script change with all that decides the output, which ccache notices.
  string(MD5 digest "${identity}")
  set(script "#!/bin/sh\n# Written by ffmafix.cmake for ${digest}\nexec")
  foreach(word IN ITEMS "${FFMAFIX_WRAPPER}" "--ffmafix-nvcc=${FFMAFIX_NVCC}" ${options})
    string(REPLACE "'" "'\\''" word "${word}")
    string(APPEND script " '${word}'")
  endforeach()
  string(APPEND script " \"$@\"\n")

  set(previous "")
  if(EXISTS "${file}")
    file(READ "${file}" previous)
  endif()
  if(NOT previous STREQUAL script)
    file(WRITE "${file}" "${script}")
    execute_process(COMMAND chmod +x "${file}")
  endif()
  get_filename_component(folder "${file}" DIRECTORY)
  file(COPY "${file}" DESTINATION "${folder}/${digest}")
  set(${versioned} "${folder}/${digest}/ffmafix-nvcc" PARENT_SCOPE)
endfunction()

# Sets a variable, and sets it back whenever a module or the project changes it.
macro(_ffmafix_pin variable value)
  set_property(GLOBAL PROPERTY _ffmafix_pinned_${variable} "${value}")
  set(${variable} "${value}" CACHE FILEPATH "Set by ffmafix.cmake" FORCE)
  set(${variable} "${value}")
  variable_watch(${variable} _ffmafix_restore)
endmacro()

function(_ffmafix_restore variable access)
  if(access STREQUAL "MODIFIED_ACCESS")
    get_property(value GLOBAL PROPERTY _ffmafix_pinned_${variable})
    set(${variable} "${value}" PARENT_SCOPE)
  endif()
endfunction()

set(_ffmafix_versioned_launcher "${FFMAFIX_LAUNCHER}")
get_property(_ffmafix_in_try_compile GLOBAL PROPERTY IN_TRY_COMPILE)
if(NOT _ffmafix_in_try_compile)
  # Installed, this file is in PREFIX/share/ffmafix; in a checkout, beside build/.
  find_program(FFMAFIX_WRAPPER ffmafix-nvcc NO_CMAKE_FIND_ROOT_PATH DOC "ffmafix-nvcc" REQUIRED
    HINTS "${CMAKE_CURRENT_LIST_DIR}/../../bin" "${CMAKE_CURRENT_LIST_DIR}/../build/bin")
  set(FFMAFIX_LAUNCHER "${CMAKE_BINARY_DIR}/CMakeFiles/ffmafix/ffmafix-nvcc")
  _ffmafix_options(_ffmafix_settings)
  _ffmafix_write_launcher("${FFMAFIX_LAUNCHER}" "${_ffmafix_settings}" _ffmafix_versioned_launcher)

  # FindCUDA takes its headers and libraries from the toolkit of this nvcc.
  set(CUDA_TOOLKIT_ROOT_DIR_NVCC "${FFMAFIX_NVCC}")

  # These releases look for the toolkit around the compiler. Later ones ask the compiler.
  if(CMAKE_VERSION VERSION_LESS 3.20)
    get_filename_component(_ffmafix_toolkit "${FFMAFIX_NVCC}/../.." ABSOLUTE)
    _ffmafix_pin(CMAKE_CUDA_COMPILER_TOOLKIT_ROOT "${_ffmafix_toolkit}")
    set(CUDAToolkit_BIN_DIR "${_ffmafix_toolkit}/bin")
  endif()

  # find_package(ffmafix) gets the package that came with this wrapper.
  get_filename_component(_ffmafix_package "${FFMAFIX_WRAPPER}/../../share/cmake/ffmafix" ABSOLUTE)
  if(NOT ffmafix_DIR AND EXISTS "${_ffmafix_package}")
    set(ffmafix_DIR "${_ffmafix_package}")
  endif()

  # Build tools and ccache see only the compile line, so a changed setting has to change that too.
  foreach(_ffmafix_option IN LISTS _ffmafix_settings)
    string(REPLACE ">" "$<ANGLE-R>" _ffmafix_option "${_ffmafix_option}")
    add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${_ffmafix_option}>")
  endforeach()
endif()

set(CMAKE_CUDA_COMPILER "${FFMAFIX_LAUNCHER}" CACHE FILEPATH "Set by ffmafix.cmake" FORCE)
set(CMAKE_CUDA_COMPILER "${FFMAFIX_LAUNCHER}")

# FindCUDAToolkit hands this to custom commands, and would set it to stock nvcc. Before 3.20 it asks
# it for the toolkit's version only if it is not the compiler itself.
if(CMAKE_VERSION VERSION_LESS 3.20)
  _ffmafix_pin(CUDAToolkit_NVCC_EXECUTABLE "${_ffmafix_versioned_launcher}")
else()
  _ffmafix_pin(CUDAToolkit_NVCC_EXECUTABLE "${FFMAFIX_LAUNCHER}")
endif()

# FindCUDA compiles with this one. It sees no compile option of ours, but rebuilds on a new path.
_ffmafix_pin(CUDA_NVCC_EXECUTABLE "${_ffmafix_versioned_launcher}")
