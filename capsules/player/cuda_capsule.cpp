#include "capsules/player/cuda_capsule.h"

#include "capsules/player/disturbances.h"
#include "kernels/device/graph_capture.h"

namespace gpusoak {

Playback CudaCapsule::run(const Conditions& conditions, const Budget& budget, uint64_t salt) {
  // The driver spins once its launch queue is full.
  const auto most_queued = static_cast<uint32_t>(std::clamp<size_t>(4096 / recording_.capsule.nodes.size(), 2, 128));
  begin(conditions, salt);
  cudaGraphExec_t graph = can_be_a_graph() ? graph_for(conditions) : nullptr;
  uint32_t done = 0;
  const auto enqueue_trials = [&](uint32_t trials) {
    for (const uint32_t end = done + trials; done < end; ++done) {
      if (graph == nullptr) enqueue_trial(conditions);
      if (graph != nullptr) GPUSOAK_CUDA(cudaGraphLaunch(graph, gpu_.stream()));
    }
  };
  const double seconds =
      gpu_.fill({budget.time, std::min(budget.trials, kMostTrialsPerBatch)}, 1, most_queued, enqueue_trials);
  Playback playback{.digests = gpu_.download(reinterpret_cast<const uint64_t*>(trial_digests()), done),
                    .planted = gpu_.download(&gpu_.board()->planted, 1).front(),
                    .device_seconds = seconds};
  end_batch(conditions, playback);
  return playback;
}

void CudaCapsule::begin(const Conditions& conditions, uint64_t salt) {
  dice_ = Dice(salt);
  std::vector<Scoreboard> board(1);
  board.front().salt = salt;
  gpu_.upload(gpu_.board(), board);
  GPUSOAK_CUDA(cudaMemsetAsync(trial_digests(), 0, kMostTrialsPerBatch * sizeof(uint64_t), gpu_.stream()));
  begin_batch(conditions);
}

void CudaCapsule::enqueue_disturbed_work(const Conditions& conditions) {
  enqueue_disturbed(gpu_, side_, conditions, [&] { enqueue_work(conditions); });
}

void CudaCapsule::enqueue_planting(const Fault& fault, std::span<Word> words, cudaStream_t stream) const {
  enqueue_fault(fault, {.progress = progress(), .slots = 1}, words, gpu_.board(), stream);
}

void CudaCapsule::enqueue_trial(const Conditions& conditions) {
  enqueue_disturbed_work(conditions);
  enqueue_end_of_trial(conditions);
  enqueue_advance(gpu_.board(), 1, gpu_.stream());
}

cudaGraphExec_t CudaCapsule::graph_for(const Conditions& conditions) {
  constexpr size_t kMostGraphs = 8;
  const auto known = std::ranges::find(graphs_, conditions, &decltype(graphs_)::value_type::first);
  if (known != graphs_.end()) return known->second.get();
  if (graphs_.size() == kMostGraphs) graphs_.erase(graphs_.begin());
  graphs_.emplace_back(conditions, capture_graph(gpu_.stream(), [&] { enqueue_trial(conditions); }));
  return graphs_.back().second.get();
}

}  // namespace gpusoak
