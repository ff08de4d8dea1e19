ffmafix_layer(rewriter/container LINKS Codecs::zstd Codecs::lz4)
