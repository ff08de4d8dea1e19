add_library(ffmafix_fuzz_targets STATIC targets.cpp)
target_link_libraries(ffmafix_fuzz_targets PUBLIC ffmafix_rewriter_report ffmafix_rewriter_emulator)

# tests/fuzz/run configures such a build.
if(FFMAFIX_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(fuzz_readers main.cpp)
  target_link_libraries(fuzz_readers PRIVATE ffmafix_fuzz_targets)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
endif()
