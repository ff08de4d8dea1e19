ffmafix_layer(rewriter/support LINKS fmt::fmt tl::expected Threads::Threads)
