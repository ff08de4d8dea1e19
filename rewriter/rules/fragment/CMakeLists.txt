ffmafix_layer(rewriter/rules/fragment USES rewriter/isa rewriter/ir rewriter/analysis)
