ffmafix_layer(wrapper/preload
  USES rewriter rewriter/container rewriter/files rewriter/policy rewriter/ptx wrapper/cuda wrapper/process
  LINKS nlohmann_json::nlohmann_json Codecs::xxhash ${CMAKE_DL_LIBS})

add_library(ffmafix_preload MODULE main.cpp runtime/dlfcn.cpp runtime/exit.cpp runtime/own_fmt.cpp)
target_link_libraries(ffmafix_preload PRIVATE ffmafix_wrapper_preload)
target_link_options(ffmafix_preload PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  LINKER:--exclude-libs,ALL LINKER:--as-needed LINKER:--gc-sections LINKER:-z,nodelete)
set_property(TARGET ffmafix_preload PROPERTY LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

# A sanitizer's runtime calls dlsym before it is ready to check anything.
set_source_files_properties(runtime/dlfcn.cpp symbols.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
set_source_files_properties(runtime/own_fmt.cpp PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=all")

ffmafix_preloaded(ffmafix_preload)
