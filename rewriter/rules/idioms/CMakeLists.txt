ffmafix_layer(rewriter/rules/idioms
  USES rewriter/isa
       rewriter/ir
       rewriter/analysis
       rewriter/rules/fragment
       rewriter/rules/ffma)
