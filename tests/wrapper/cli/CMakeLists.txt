ffmafix_test(cli LABEL integration LINKS ffmafix_rewriter_report ffmafix_test_containers)
add_dependencies(cli_test ffmafix ffmafix-nvcc)
ffmafix_add_subfolders()
