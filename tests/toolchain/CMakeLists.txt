ffmafix_test(toolchain LABEL toolkit LINKS ffmafix_rewriter ffmafix_test_support)
add_dependencies(toolchain_test ffmafix ffmafix-nvcc)
