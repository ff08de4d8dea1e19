ffmafix_layer(wrapper/cli
  USES rewriter rewriter/container rewriter/emulator rewriter/files rewriter/isa rewriter/policy
       rewriter/report wrapper/cuda wrapper/preload wrapper/probe wrapper/process wrapper/steer
  LINKS CLI11::CLI11 Codecs::xxhash)
# CLI11 parses a dozen words, and would take most of the build's time to optimise.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(ffmafix main.cpp)
target_link_libraries(ffmafix PRIVATE ffmafix_wrapper_cli)
add_dependencies(ffmafix ffmafix_preload ffmafix_steer)
