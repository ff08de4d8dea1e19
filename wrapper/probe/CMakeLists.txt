ffmafix_layer(wrapper/probe
  USES rewriter/policy rewriter/rules wrapper/process
  LINKS nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
