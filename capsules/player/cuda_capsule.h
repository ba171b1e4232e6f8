// A capsule's batches on a real GPU. A trial is one CUDA graph, which restores and compares the memory there too, and
// only digests and the first differences come back.
#pragma once

#include "capsules/player/patcher.h"
#include "capsules/player/recorded_nodes.h"

namespace gpusoak {

class CudaCapsule : public LoadedCapsule {
 public:
  CudaCapsule(const CudaCard& gpu, Reservations& reservations, const Recording& recording)
      : gpu_(gpu), recording_(recording), nodes_(gpu, reservations, recording) {}

  Playback run(const Conditions& conditions, const Budget& budget, uint64_t salt) final;

 protected:
  const CudaCard& gpu() const { return gpu_; }
  const Recording& recording() const { return recording_; }
  RecordedNodes& nodes() { return nodes_; }
  const Progress* progress() const { return &gpu_.board()->progress; }
  unsigned long long* trial_digests() const { return trial_digests_.get(); }

  void begin(const Conditions& conditions, uint64_t salt);
  void enqueue_disturbed_work(const Conditions& conditions);
  /// In one of these words, in the trials that its rate chooses.
  void enqueue_planting(const Fault& fault, std::span<Word> words, cudaStream_t stream) const;
  /// For where faults are planted.
  Dice& dice() { return dice_; }

 private:
  /// The Sanitizer API hands a patch its data only in a plain launch.
  virtual bool can_be_a_graph() const { return true; }
  virtual void begin_batch(const Conditions& conditions) = 0;
  virtual void enqueue_work(const Conditions& conditions) = 0;
  virtual void enqueue_end_of_trial(const Conditions& conditions) = 0;
  /// Adds the details to what is known of the trials.
  virtual void end_batch(const Conditions& conditions, Playback& playback) = 0;

  void enqueue_trial(const Conditions& conditions);
  cudaGraphExec_t graph_for(const Conditions& conditions);

  const CudaCard& gpu_;
  const Recording& recording_;
  RecordedNodes nodes_;
  SideStream side_;
  DeviceArray<unsigned long long> trial_digests_ = device_array<unsigned long long>(kMostTrialsPerBatch);
  std::vector<std::pair<Conditions, GraphExec>> graphs_;
  Dice dice_{0};
};

/// `patcher` has to be there if any patches are wanted.
std::unique_ptr<LoadedCapsule> load_cuda_launch(const CudaCard& gpu, Reservations& reservations,
                                                const Recording& recording, std::optional<Patcher>& patcher,
                                                const Patches& patches);
std::unique_ptr<LoadedCapsule> load_cuda_step(const CudaCard& gpu, Reservations& reservations,
                                              const Recording& recording);
std::unique_ptr<Stepper> load_cuda_stepper(const CudaCard& gpu, Reservations& reservations, const Recording& recording);

}  // namespace gpusoak
