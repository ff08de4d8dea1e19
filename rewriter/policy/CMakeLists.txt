ffmafix_layer(rewriter/policy USES rewriter/isa rewriter/rules rewriter/rules/fragment)
