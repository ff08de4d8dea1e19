add_subdirectory(harness)
add_subdirectory(prebuilt)

add_executable(launch_kernels launcher/main.cpp)
target_link_libraries(launch_kernels PRIVATE ffmafix_test_gpu)

ffmafix_test(gpu LABEL gpu LINKS ffmafix_test_gpu ffmafix_test_library_calls)
add_dependencies(gpu_test launch_kernels ffmafix ffmafix-nvcc)
