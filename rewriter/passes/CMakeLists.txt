ffmafix_layer(rewriter/passes USES rewriter/isa rewriter/ir rewriter/analysis)
