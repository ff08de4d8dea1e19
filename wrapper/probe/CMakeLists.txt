ffmafix_layer(wrapper/probe
  USES rewriter rewriter/policy wrapper/process
  LINKS nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
