ffmafix_layer(rewriter/ptx USES rewriter/rules)
