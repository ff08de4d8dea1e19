ffmafix_layer(rewriter/ir USES rewriter/isa rewriter/cubin)
