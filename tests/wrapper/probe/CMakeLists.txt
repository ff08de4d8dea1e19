add_library(defective_driver MODULE driver/defective_driver.cpp)
set_target_properties(defective_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/defective_driver")

ffmafix_test(probe LABEL toolkit LINKS ffmafix_wrapper_probe ffmafix_test_support)
add_dependencies(probe_test defective_driver ffmafix ffmafix-nvcc)
