# A sanitized library cannot be preloaded into plain programs.
if(FFMAFIX_SANITIZE)
  return()
endif()

add_subdirectory(programs)
ffmafix_test(preload LABEL integration LINKS ffmafix_wrapper_preload ffmafix_test_containers)
add_dependencies(preload_test ffmafix ffmafix-nvcc load_client)
