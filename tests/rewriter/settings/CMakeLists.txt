ffmafix_test(settings LINKS ffmafix_rewriter)
