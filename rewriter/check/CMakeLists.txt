ffmafix_layer(rewriter/check USES rewriter/isa rewriter/cubin)
