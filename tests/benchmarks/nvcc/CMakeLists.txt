add_executable(nvcc_benchmark main.cpp)
target_link_libraries(nvcc_benchmark PRIVATE ffmafix_test_support)
target_compile_options(nvcc_benchmark PRIVATE -O0)
add_dependencies(nvcc_benchmark ffmafix-nvcc)
