file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ffmafix_test_gpu STATIC ${sources})
target_link_libraries(ffmafix_test_gpu PUBLIC ffmafix_test_support PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(ffmafix_test_gpu PRIVATE -O0)
