"""Trains one decoder layer of Llama 3 8B's size in BF16, with AdamW. It prints its steps a second, and then takes one more
step between cudaProfilerStart and cudaProfilerStop."""

import time

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

TOKENS, WIDTH, HEADS, HIDDEN = 8192, 4096, 32, 14336


def weight(*shape: int) -> torch.Tensor:
    return (torch.randn(shape, device="cuda", dtype=torch.bfloat16) * shape[-1] ** -0.5).requires_grad_()


matrices = [weight(3 * WIDTH, WIDTH), weight(WIDTH, WIDTH), weight(2 * HIDDEN, WIDTH), weight(WIDTH, HIDDEN)]
gains = [torch.ones(WIDTH, device="cuda", dtype=torch.bfloat16, requires_grad=True) for _ in range(2)]
tokens = torch.randn(1, TOKENS, WIDTH, device="cuda", dtype=torch.bfloat16, requires_grad=True)
adamw = torch.optim.AdamW(matrices + gains, lr=1e-5, fused=True)


def loss() -> torch.Tensor:
    to_heads, from_heads, widen, narrow = matrices
    heads = functional.linear(functional.rms_norm(tokens, (WIDTH,), gains[0]), to_heads)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        mixed = functional.scaled_dot_product_attention(*heads.view(1, TOKENS, 3, HEADS, -1).permute(2, 0, 3, 1, 4), is_causal=True)
    stream = tokens + functional.linear(mixed.transpose(1, 2).reshape(1, TOKENS, WIDTH), from_heads)
    gate, value = functional.linear(functional.rms_norm(stream, (WIDTH,), gains[1]), widen).chunk(2, -1)
    return (stream + functional.linear(functional.silu(gate) * value, narrow)).float().square().mean()


def seconds_for(steps: int) -> float:
    start = time.monotonic()
    for _ in range(steps):
        loss().backward()
        adamw.step()
        adamw.zero_grad()
    torch.cuda.synchronize()
    return time.monotonic() - start


seconds_for(80)
print(120 / seconds_for(120), flush=True)
with torch.cuda.profiler.profile():
    seconds_for(1)
