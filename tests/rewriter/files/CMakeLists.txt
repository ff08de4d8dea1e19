ffmafix_test(files LABEL toolkit LINKS ffmafix_test_rewriting)
add_dependencies(files_test ffmafix)
