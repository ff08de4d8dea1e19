ffmafix_layer(rewriter/rules/dp4a
  USES rewriter/isa rewriter/ir rewriter/analysis rewriter/rules/fragment)
