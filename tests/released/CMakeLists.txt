# The stand-in driver is not built with the sanitizers.
if(FFMAFIX_SANITIZE)
  return()
endif()

ffmafix_test(released LABEL integration LINKS ffmafix_test_support nlohmann_json::nlohmann_json)
add_dependencies(released_test ffmafix ffmafix-nvcc load_client defective_driver)
