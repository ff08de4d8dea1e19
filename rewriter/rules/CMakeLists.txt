ffmafix_add_subfolders()

ffmafix_layer(rewriter/rules
  USES rewriter/isa rewriter/rules/fragment rewriter/rules/ffma rewriter/rules/dp4a
       rewriter/rules/tensor)
