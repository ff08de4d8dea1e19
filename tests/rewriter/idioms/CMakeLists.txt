ffmafix_test(idioms LABEL corpus LINKS ffmafix_test_rewriting)
