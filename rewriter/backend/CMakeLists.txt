ffmafix_layer(rewriter/backend USES rewriter/isa rewriter/ir rewriter/analysis rewriter/rules/fragment)
