ffmafix_layer(rewriter/analysis USES rewriter/isa rewriter/ir LINKS Boost::headers)
