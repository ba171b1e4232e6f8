"""torch_steps.py FLAW: a small step on two streams, three times in the NVTX range "step" and then as a CUDA graph.

FLAW is none, missing_wait or unwritten. PyTorch's allocator gives each step the memory of the one before.
"""

import sys

import torch

FLAW = sys.argv[1]
weights = torch.randn(512, 512, device="cuda")
side = torch.cuda.Stream()


def step() -> None:
    main = torch.cuda.current_stream()
    side.wait_stream(main)
    padded = torch.empty(512, 512, device="cuda")
    rows = 500 if FLAW == "unwritten" else 512
    torch.tanh(weights[:rows], out=padded[:rows])
    if FLAW != "missing_wait":
        side.wait_stream(main)
    with torch.cuda.stream(side):
        total = padded.sum(0)
    product = weights @ weights
    main.wait_stream(side)
    weights.add_(product + total, alpha=1e-4)


with torch.cuda.stream(torch.cuda.Stream()):
    torch.cuda.synchronize()
    for _ in range(3):
        with torch.cuda.nvtx.range("step"):
            step()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    step()
graph.replay()
torch.cuda.synchronize()
