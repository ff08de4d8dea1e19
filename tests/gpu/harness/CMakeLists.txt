file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ffmafix_test_gpu STATIC ${sources})
target_link_libraries(ffmafix_test_gpu PUBLIC ffmafix_test_support PRIVATE ffmafix_wrapper_cuda)
target_compile_options(ffmafix_test_gpu PRIVATE -O0)
