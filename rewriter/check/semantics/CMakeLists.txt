ffmafix_layer(rewriter/check/semantics USES rewriter/isa rewriter/check/terms)
