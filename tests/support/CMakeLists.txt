file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ffmafix_test_support STATIC ${sources})
target_link_libraries(ffmafix_test_support PUBLIC ffmafix_wrapper_process)
target_compile_options(ffmafix_test_support PRIVATE -O0)
set_source_files_properties(files.cpp PROPERTIES
  COMPILE_DEFINITIONS FFMAFIX_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_subdirectory(rewriting)
add_subdirectory(containers)
add_subdirectory(library_calls)
