ffmafix_add_subfolders()

ffmafix_layer(rewriter
  USES rewriter/isa
       rewriter/cubin
       rewriter/check
       rewriter/container
       rewriter/ptx
       rewriter/ir
       rewriter/analysis
       rewriter/passes
  LINKS nlohmann_json::nlohmann_json)
set_source_files_properties(version.cpp PROPERTIES
  COMPILE_DEFINITIONS FFMAFIX_VERSION="${PROJECT_VERSION}")
