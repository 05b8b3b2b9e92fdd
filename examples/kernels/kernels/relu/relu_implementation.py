"""Correct, and slow on purpose: it goes row by row."""

import torch


def relu_kernel_impl(values):
    rows = values.reshape(-1, values.shape[-1])
    return torch.stack([row.clamp(min=0) for row in rows]).view(values.shape)
