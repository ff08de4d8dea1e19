ffmafix_add_subfolders()

ffmafix_layer(rewriter/check
  USES rewriter/isa rewriter/cubin rewriter/check/terms rewriter/check/semantics
  LINKS Boost::headers)
