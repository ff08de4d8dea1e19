ffmafix_layer(rewriter/rules/ffma
  USES rewriter/isa rewriter/ir rewriter/analysis rewriter/rules/fragment)
