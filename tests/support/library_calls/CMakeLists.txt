# Static, since a machine that only runs the GPU tests need not have them.
find_library(MPFR_ARCHIVE libmpfr.a REQUIRED)
find_library(GMP_ARCHIVE libgmp.a REQUIRED)
add_library(ffmafix_test_library_calls STATIC arguments.cpp functions.cpp generator.cpp judge.cpp)
target_link_libraries(ffmafix_test_library_calls
  PUBLIC ffmafix_test_rewriting PRIVATE ${MPFR_ARCHIVE} ${GMP_ARCHIVE})
target_compile_options(ffmafix_test_library_calls PRIVATE -O0)
