ffmafix_layer(rewriter/rules/tensor
  USES rewriter/isa rewriter/ir rewriter/rules/fragment rewriter/rules/dp4a)
