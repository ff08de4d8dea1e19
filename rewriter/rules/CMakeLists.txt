ffmafix_layer(rewriter/rules USES rewriter/isa)
