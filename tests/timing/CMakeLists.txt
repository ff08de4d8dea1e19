add_library(ffmafix_test_timing STATIC evidence.cpp mining.cpp)
target_link_libraries(ffmafix_test_timing PUBLIC ffmafix_test_support ffmafix_rewriter)

add_executable(mine_timing mine/main.cpp)
target_link_libraries(mine_timing PRIVATE ffmafix_test_timing)
