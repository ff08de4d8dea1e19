find_library(MPFR_LIBRARY mpfr REQUIRED)
ffmafix_test(corpus LABEL corpus LINKS ffmafix_test_rewriting ffmafix_test_timing ${MPFR_LIBRARY})
