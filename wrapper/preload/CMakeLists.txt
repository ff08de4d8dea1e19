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

# A preloaded libstdc++ would take the place of a newer one that the program brings along.
include(CheckLinkerFlag)
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" FFMAFIX_HAS_STATIC_RUNTIME)
if(FFMAFIX_HAS_STATIC_RUNTIME AND NOT FFMAFIX_SANITIZE)
  target_link_options(ffmafix_preload PRIVATE -static-libstdc++ -static-libgcc)
endif()

# `ffmafix run` looks for it in lib/ beside its own bin/, whatever the platform calls that folder.
install(TARGETS ffmafix_preload LIBRARY DESTINATION lib)
