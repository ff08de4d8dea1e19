ffmafix_test(translate LABEL corpus LINKS ffmafix_test_rewriting)
