ffmafix_layer(rewriter/support LINKS ${FFMAFIX_FMT} tl::expected Threads::Threads)
set_source_files_properties(version.cpp PROPERTIES
  COMPILE_DEFINITIONS FFMAFIX_VERSION="${PROJECT_VERSION}")
