ffmafix_layer(rewriter/cubin)
