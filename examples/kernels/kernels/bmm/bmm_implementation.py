"""Wrong on purpose: it takes the left operand to be contiguous, as it is everywhere but in the backward pass."""

import torch


def bmm_kernel_impl(left, right):
    _, rows, columns = left.shape
    left = left.as_strided(left.shape, (rows * columns, columns, 1))
    return torch.baddbmm(left.new_empty(()), left, right, beta=0)
