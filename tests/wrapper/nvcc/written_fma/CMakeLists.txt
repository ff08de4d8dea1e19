ffmafix_test(written_fma LABEL toolkit LINKS ffmafix_test_rewriting)
add_dependencies(written_fma_test ffmafix-nvcc)
