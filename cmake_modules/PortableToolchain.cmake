# Builds for glibc 2.28, with only the compiler and libraries that `toolchain/setup.sh package` installs.
get_filename_component(portable "${CMAKE_CURRENT_LIST_DIR}/../.toolkits/portable" REALPATH)
set(triple "${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu")

set(CMAKE_CXX_COMPILER "${portable}/bin/${triple}-g++")
set(CMAKE_FIND_ROOT_PATH "${portable}" "${portable}/${triple}/sysroot")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind IN ITEMS INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

# Assertions name their files, and a package should not tell where it was built.
get_filename_component(checkout "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
set(CMAKE_CXX_FLAGS_INIT "\"-ffile-prefix-map=${checkout}/=\" \"-ffile-prefix-map=${portable}/=\"")
# GCC 12 sees an overflow in the inlined fmt.
string(APPEND CMAKE_CXX_FLAGS_INIT " -Wno-array-bounds -Wno-stringop-overflow")
set(FFMAFIX_STATIC ON CACHE BOOL "")
