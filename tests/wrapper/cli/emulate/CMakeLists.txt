ffmafix_test(emulate LABEL toolkit LINKS ffmafix_test_support)
add_dependencies(emulate_test ffmafix)
