#!/usr/bin/env python3
"""Runs the layers that models are made of once each, forward and backward, so that gpusoak can record their kernels:

    gpusoak capture --output suite -- python3 model_suite.py

It needs PyTorch 2.3 or later and about 3 GiB of GPU memory. All of its data is random.
"""

import sys
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

TOKENS, WIDTH, HEADS, EXPERTS, VOCABULARY = 2048, 1024, 8, 8, 4096
HALF = torch.bfloat16 if torch.cuda.is_available() and torch.cuda.get_device_capability() >= (8, 0) else torch.float16


def random(*shape: int, dtype: torch.dtype = HALF) -> Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda", requires_grad=True)


def backward(output: Tensor) -> None:
    output.backward(torch.randn_like(output))


def attention(backend: SDPBackend) -> None:
    query, key, value = (random(2, HEADS, TOKENS // 2, WIDTH // HEADS) for _ in range(3))
    with sdpa_kernel(backend):
        backward(functional.scaled_dot_product_attention(query, key, value, is_causal=True))


def feed_forward() -> None:
    gate, lift = functional.linear(random(TOKENS, WIDTH), random(4 * WIDTH, WIDTH) / 32).chunk(2, dim=-1)
    backward(functional.linear(functional.silu(gate) * lift, random(WIDTH, 2 * WIDTH) / 32, random(WIDTH)))


def mixture_of_experts() -> None:
    """Every expert takes equally many tokens, so that their kernels have one shape."""
    tokens = random(TOKENS, WIDTH)
    weights, choices = functional.linear(tokens, random(EXPERTS, WIDTH) / 32).float().softmax(dim=-1).topk(2)
    order = choices.flatten().argsort(stable=True)
    results = functional.gelu(torch.bmm(tokens[order // 2].view(EXPERTS, -1, WIDTH), random(EXPERTS, WIDTH, WIDTH) / 32))
    returned = torch.zeros_like(results).view(-1, WIDTH).index_copy(0, order, results.view(-1, WIDTH))
    backward((returned.view(TOKENS, 2, WIDTH) * weights.to(HALF).unsqueeze(-1)).sum(dim=1))


def normalisation() -> None:
    backward(functional.layer_norm(random(TOKENS, WIDTH), [WIDTH], random(WIDTH), random(WIDTH)))
    if hasattr(functional, "rms_norm"):
        backward(functional.rms_norm(random(TOKENS, WIDTH), [WIDTH], random(WIDTH)))


def embedding_and_loss() -> None:
    ids = torch.randint(VOCABULARY, (TOKENS,), device="cuda")
    table = random(VOCABULARY, WIDTH)
    backward(functional.cross_entropy(functional.linear(functional.embedding(ids, table), table / 1024), ids))


def convolution() -> None:
    images, filters = (tensor.contiguous(memory_format=torch.channels_last) for tensor in (random(16, 64, 56, 56), random(128, 64, 3, 3)))
    features = functional.conv2d(images, filters / 24, padding=1)
    scale, shift = random(128, dtype=torch.float32), random(128, dtype=torch.float32)
    backward(functional.max_pool2d(functional.batch_norm(features, None, None, scale, shift, training=True).relu(), 2))


def optimiser() -> None:
    parameters = [random(WIDTH, WIDTH, dtype=torch.float32) for _ in range(4)]
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    torch.nn.utils.clip_grad_norm_(parameters, 1.0)
    torch.optim.AdamW(parameters, fused=True).step()


def fp8_product() -> None:
    left, right = (random(TOKENS, TOKENS).detach().to(torch.float8_e4m3fn) for _ in range(2))
    scale = torch.ones((), device="cuda")
    torch._scaled_mm(left, right.t(), scale_a=scale, scale_b=scale, out_dtype=torch.bfloat16)


LAYERS: dict[str, Callable[[], None]] = {
    "flash attention": lambda: attention(SDPBackend.FLASH_ATTENTION),
    "cuDNN attention": lambda: attention(SDPBackend.CUDNN_ATTENTION),
    "feed-forward": feed_forward,
    "mixture of experts": mixture_of_experts,
    "normalisation": normalisation,
    "embedding and loss": embedding_and_loss,
    "convolution": convolution,
    "optimiser": optimiser,
    "FP8 product": fp8_product,
}


def main() -> int:
    if not torch.cuda.is_available():
        print("This PyTorch sees no GPU.", file=sys.stderr)
        return 1
    torch.manual_seed(0)
    # The fastest kernels add in no fixed order, and could never qualify.
    torch.backends.cudnn.deterministic = True
    for name, layer in LAYERS.items():
        try:
            layer()
            torch.cuda.synchronize()
        except (AttributeError, RuntimeError) as error:
            print(f"{name} is left out, since this GPU or this PyTorch can't run it: {error}", file=sys.stderr)
        # A capsule holds whole allocations, so each layer starts with new ones.
        torch.cuda.empty_cache()
    return 0


if __name__ == "__main__":
    sys.exit(main())
