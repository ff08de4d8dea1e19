ffmafix_layer(rewriter/ptx)
