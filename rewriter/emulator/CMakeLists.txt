ffmafix_layer(rewriter/emulator
  USES rewriter/isa rewriter/cubin
  LINKS nlohmann_json::nlohmann_json)
# Instructions with a directed rounding switch the host's rounding mode.
target_compile_options(ffmafix_rewriter_emulator PRIVATE -frounding-math)
