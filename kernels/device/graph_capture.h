// A graph spares the host a launch for each small step, which would otherwise set the pace.
#pragma once

#include <concepts>

#include "kernels/core/cuda.h"

namespace gpusoak {

/// What `enqueue_work` gives the stream becomes the graph, and doesn't run. Other threads may go on using CUDA.
GraphExec capture_graph(cudaStream_t stream, const std::invocable auto& enqueue_work) {
  cudaGraph_t captured = nullptr;
  GPUSOAK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  try {
    enqueue_work();
  } catch (...) {
    cudaStreamEndCapture(stream, &captured);
    const Graph unfinished(captured);
    throw;
  }
  GPUSOAK_CUDA(cudaStreamEndCapture(stream, &captured));
  const Graph graph(captured);
  cudaGraphExec_t exec = nullptr;
  GPUSOAK_CUDA(cudaGraphInstantiate(&exec, graph.get(), 0));
  return GraphExec(exec);
}

}  // namespace gpusoak
