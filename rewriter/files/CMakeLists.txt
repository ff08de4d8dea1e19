ffmafix_layer(rewriter/files
  USES rewriter
       rewriter/analysis
       rewriter/check
       rewriter/container
       rewriter/cubin
       rewriter/ir
       rewriter/isa
       rewriter/policy
       rewriter/ptx)
