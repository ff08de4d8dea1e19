ffmafix_layer(rewriter/report
  USES rewriter/files rewriter/policy
  LINKS nlohmann_json::nlohmann_json)
