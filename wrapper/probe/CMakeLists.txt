ffmafix_layer(wrapper/probe
  USES rewriter rewriter/policy rewriter/rules wrapper/cuda wrapper/process
  LINKS nlohmann_json::nlohmann_json)
