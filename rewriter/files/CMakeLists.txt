ffmafix_layer(rewriter/files
  USES rewriter
       rewriter/analysis
       rewriter/backend
       rewriter/check
       rewriter/container
       rewriter/cubin
       rewriter/ir
       rewriter/isa
       rewriter/policy
       rewriter/ptx)
