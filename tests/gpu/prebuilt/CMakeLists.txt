find_program(FFMAFIX_PYTHON python3 REQUIRED)
foreach(part IN ITEMS run cuda11 jit_options refusal start_up sgemm tensor rewrite cublaslt)
  add_test(NAME prebuilt:${part}
    COMMAND "${FFMAFIX_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/check.py" $<TARGET_FILE:ffmafix> ${part})
  set_tests_properties(prebuilt:${part} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 RUN_SERIAL TRUE)
endforeach()
