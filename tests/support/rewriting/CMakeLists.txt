add_library(ffmafix_test_rewriting STATIC emulation.cpp ffma_forms.cpp matrix_forms.cpp
  rewriting.cpp wrapped.cpp written_fma_cases.cpp)
target_link_libraries(ffmafix_test_rewriting
  PUBLIC ffmafix_test_support ffmafix_rewriter_report ffmafix_rewriter_emulator
  PRIVATE nlohmann_json::nlohmann_json)
