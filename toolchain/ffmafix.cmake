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
  foreach(name IN ITEMS mode card rules exact allow-arch keep-ptx strict report)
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
  foreach(choice IN ITEMS "${FFMAFIX_NVCC}" "${CMAKE_CUDA_COMPILER}" "$ENV{FFMAFIX_NVCC}"
                          "$ENV{CUDACXX}")
    if(choice AND NOT choice MATCHES "ffmafix-nvcc$")
      set(${result} "--ffmafix-nvcc=${choice}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  set(${result} "" PARENT_SCOPE)
endfunction()

# Writes a script that calls the wrapper with `options`. As the compiler, it brings them to every
# call: to compiler detection, try_compile, device links and custom commands too.
function(_ffmafix_write_launcher file options)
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
endfunction()

get_property(_ffmafix_in_try_compile GLOBAL PROPERTY IN_TRY_COMPILE)
if(NOT _ffmafix_in_try_compile)
  # Installed, this file is in PREFIX/share/ffmafix; in a checkout, beside build/.
  find_program(FFMAFIX_WRAPPER ffmafix-nvcc NO_CMAKE_FIND_ROOT_PATH DOC "ffmafix-nvcc" REQUIRED
    HINTS "${CMAKE_CURRENT_LIST_DIR}/../../bin" "${CMAKE_CURRENT_LIST_DIR}/../build/bin")
  set(FFMAFIX_LAUNCHER "${CMAKE_BINARY_DIR}/CMakeFiles/ffmafix/ffmafix-nvcc")
  _ffmafix_options(_ffmafix_settings)
  _ffmafix_write_launcher("${FFMAFIX_LAUNCHER}" "${_ffmafix_settings}")

  # find_package(ffmafix) gets the package that came with this wrapper.
  get_filename_component(_ffmafix_package "${FFMAFIX_WRAPPER}/../../share/cmake/ffmafix" ABSOLUTE)
  if(NOT ffmafix_DIR AND EXISTS "${_ffmafix_package}")
    set(ffmafix_DIR "${_ffmafix_package}")
  endif()

  # Build tools and ccache see only the compile line, so a changed setting has to change that too.
  foreach(_ffmafix_option IN LISTS _ffmafix_settings)
    add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${_ffmafix_option}>")
  endforeach()
endif()

# The last two are what FindCUDAToolkit and FindCUDA hand to custom commands.
foreach(_ffmafix_variable IN ITEMS CMAKE_CUDA_COMPILER CUDAToolkit_NVCC_EXECUTABLE
                                   CUDA_NVCC_EXECUTABLE)
  set(${_ffmafix_variable} "${FFMAFIX_LAUNCHER}" CACHE FILEPATH "Set by ffmafix.cmake" FORCE)
  set(${_ffmafix_variable} "${FFMAFIX_LAUNCHER}")
endforeach()

# Once CUDA is enabled, FindCUDAToolkit hides that cache entry behind stock nvcc's path.
function(_ffmafix_restore_launcher variable access)
  if(access STREQUAL "MODIFIED_ACCESS")
    set(${variable} "${FFMAFIX_LAUNCHER}" PARENT_SCOPE)
  endif()
endfunction()
variable_watch(CUDAToolkit_NVCC_EXECUTABLE _ffmafix_restore_launcher)
