import triton
import triton.language as tl


@triton.jit
def softmax_rows(data, width: tl.constexpr):
    """Replaces each row x by softmax(x * x + x)."""
    row = data + tl.program_id(0) * width + tl.arange(0, width)
    x = tl.load(row)
    x = x * x + x
    weights = tl.exp(x - tl.max(x, 0))
    tl.store(row, weights / tl.sum(weights, 0))
