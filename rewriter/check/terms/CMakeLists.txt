ffmafix_layer(rewriter/check/terms USES rewriter/isa)
