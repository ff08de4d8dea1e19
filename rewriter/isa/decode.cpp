#include "rewriter/isa/decode.hpp"
