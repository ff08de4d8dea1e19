ffmafix_test(proofs LABEL proof LINKS ffmafix_rewriter ffmafix_test_support)
