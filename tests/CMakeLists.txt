find_package(GTest REQUIRED)

# ffmafix_test(NAME [LABEL label] [LINKS target...])
# Builds the current folder's sources as the GoogleTest program NAME_test, in build/tests/bin.
# The label is "unit" unless given; unit tests also run under the sanitizers.
function(ffmafix_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LABEL" "LINKS")
  if(NOT arg_LABEL)
    set(arg_LABEL unit)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/*.cpp")
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}_test PRIVATE ${arg_LINKS} GTest::gmock GTest::gtest_main)
  # Test code is mostly macros, which take far longer to optimise than to run.
  target_compile_options(${name}_test PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES LABELS ${arg_LABEL})
endfunction()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
ffmafix_add_subfolders()
