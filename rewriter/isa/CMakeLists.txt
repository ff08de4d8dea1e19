ffmafix_layer(rewriter/isa)
