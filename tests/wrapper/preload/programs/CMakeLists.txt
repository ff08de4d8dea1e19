# What the interceptor's tests run, in build/tests/stand-in.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/stand-in")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/stand-in")
set(CMAKE_CXX_VISIBILITY_PRESET default)
add_compile_options(-O0)

add_library(stand_in_driver SHARED driver.cpp)
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
# Like the real driver, it never calls or hands out a preloaded library's functions.
target_link_options(stand_in_driver PRIVATE LINKER:-Bsymbolic)

add_library(linked_plugin MODULE linked_plugin.cpp)
target_link_libraries(linked_plugin PRIVATE stand_in_driver ${CMAKE_DL_LIBS})

add_library(neighbour MODULE neighbour.cpp)
target_link_libraries(neighbour PRIVATE ${CMAKE_DL_LIBS})

add_executable(load_client client.cpp)
target_link_libraries(load_client PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(load_client linked_plugin neighbour)

include(CheckLinkerFlag)
check_linker_flag(CXX -static FFMAFIX_HAS_STATIC_LIBC)
if(FFMAFIX_HAS_STATIC_LIBC)
  add_executable(static_parent static_parent.cpp)
  target_link_options(static_parent PRIVATE -static)
  add_dependencies(load_client static_parent)
endif()

# The interceptor holds all the state that threads share, so only it is built again for TSan.
include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
check_cxx_source_compiles("int main() {}" FFMAFIX_HAS_TSAN)
if(FFMAFIX_HAS_TSAN)
  file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/wrapper/preload/*.cpp")
  list(APPEND sources "${PROJECT_SOURCE_DIR}/wrapper/preload/runtime/dlfcn.cpp"
    "${PROJECT_SOURCE_DIR}/wrapper/preload/runtime/exit.cpp")
  add_library(preload_tsan MODULE ${sources})
  target_link_libraries(preload_tsan PRIVATE ffmafix_wrapper_preload)
  target_link_options(preload_tsan PRIVATE LINKER:--exclude-libs,ALL
    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/wrapper/preload/exports.map")
  set_target_properties(preload_tsan PROPERTIES CXX_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)
  list(FILTER sources INCLUDE REGEX "/(dlfcn|symbols)\\.cpp$")
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

  add_executable(load_client_tsan client.cpp)
  target_link_libraries(load_client_tsan PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(load_client_tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  foreach(target IN ITEMS preload_tsan load_client_tsan)
    target_compile_options(${target} PRIVATE -fsanitize=thread)
    target_link_options(${target} PRIVATE -fsanitize=thread)
  endforeach()
  add_dependencies(load_client preload_tsan load_client_tsan)
endif()

add_library(stand_in_cublas SHARED cublas.cpp)
set_target_properties(stand_in_cublas PROPERTIES OUTPUT_NAME cublas SOVERSION 13)
add_executable(gemm_client gemm_client.cpp)
target_link_libraries(gemm_client PRIVATE stand_in_cublas stand_in_driver ${CMAKE_DL_LIBS})
add_dependencies(load_client gemm_client)
