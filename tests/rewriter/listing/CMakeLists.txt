ffmafix_test(listing LABEL toolkit LINKS ffmafix_test_rewriting)
add_dependencies(listing_test ffmafix)
