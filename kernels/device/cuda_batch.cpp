// Trials as CUDA graphs.
#include "kernels/device/cuda_batch.h"

#include "kernels/device/graph_capture.h"

namespace gpusoak {
namespace {

constexpr uint32_t kTrialsPerGraph = 64;
constexpr uint32_t kRoutineTrialsPerGraph = 8;
/// The driver spins once its launch queue is full, so no more graphs than this are queued at a time.
constexpr uint32_t kMostQueuedGraphs = 48;

class CudaBatch final : public Batch {
 public:
  CudaBatch(BatchMemory& memory, std::shared_ptr<BatchResources> resources, const Job& job, uint32_t shared_bytes)
      : gpu_(memory.gpu),
        memory_(memory),
        own_(std::move(resources)),
        job_(job),
        shared_bytes_(shared_bytes),
        frame_(memory.frame_for(job)),
        routine_(job.form->is_routine() ? std::get<ByRoutine>(job.form->code).make(trial_on(own_->stream.get()))
                                        : nullptr),
        trials_per_graph_(routine_ ? kRoutineTrialsPerGraph : kTrialsPerGraph),
        one_trial_(capture(1)),
        many_trials_(capture(trials_per_graph_)) {}

  void expect(std::span<const Word> golden) override {
    GPUSOAK_CUDA(cudaMemcpyAsync(own_->golden.get(), golden.data(), golden.size_bytes(), cudaMemcpyHostToDevice,
                                 own_->stream.get()));
    GPUSOAK_CUDA(cudaEventRecord(own_->uploaded.get(), own_->stream.get()));
    GPUSOAK_CUDA(cudaEventSynchronize(own_->uploaded.get()));
  }

  Outcome run(const Budget& budget, uint64_t salt) override {
    begin(salt);
    const double seconds = gpu_.fill(
        budget, trials_per_graph_, kMostQueuedGraphs * trials_per_graph_,
        [&](uint32_t trials) { enqueue_trials(trials); }, traffic());
    if (job_.data == Data::fresh) job_.problem.seed += memory_.host_board->progress.trials_done;
    return outcome(seconds);
  }

  Sample sample() override {
    begin(0);
    const Trial trial = trial_on(stream());
    enqueue_inputs(trial);
    const double seconds = gpu_.time([&] { enqueue_launches(trial); }, traffic());
    return {gpu_.download(frame_.output, size_t{frame_.slots} * frame_.tile_words),
            gpu_.download(frame_.stamps, frame_.slots), seconds};
  }

 private:
  cudaStream_t stream() const { return gpu_.stream(); }

  Trial trial_on(cudaStream_t stream) const {
    return {job_.problem, frame_, stream, memory_.pinned.get(), job_.launch.algorithm};
  }

  Comparison comparison(const Frame& frame, const Word* golden) const {
    // The walk holds half of the shared memory. What an earlier fresh trial left in the rest can't be right either.
    const bool poisons = job_.launch.poison_shared && job_.launch.stress != Stress::walk;
    return {frame,         golden, memory_.saved_words.get(), gpu_.board(), poisons ? gpu_.card().shared_capacity : 0,
            job_.only_tile};
  }

  void enqueue_launches(const Trial& trial) {
    if (routine_) return routine_->run(trial);
    Dimensions size{job_.launch.grid, job_.launch.block, shared_bytes_, job_.form->cluster()};
    if (const auto* fixed = std::get_if<FixedGrid>(&job_.form->code)) {
      const auto [grid, block] = fixed->geometry(job_.problem);
      size.grid = {grid[0], grid[1], grid[2]};
      size.block = {block[0], block[1], block[2]};
    }
    Frame frame = trial.frame;
    for (uint32_t launch = 0; launch < job_.launches(); ++launch) {
      frame.first_slot = launch * job_.launch.grid;
      enqueue(job_.form->entry(), size, trial.stream, frame);
    }
  }

  void enqueue_stressed_launches(const Trial& trial) {
    if (job_.launch.stress == Stress::none || job_.launch.stress == Stress::walk) return enqueue_launches(trial);
    own_->side.fork_from(trial.stream);
    enqueue_stress(job_.launch.stress, gpu_.scratch(), gpu_.card(), own_->side.get());
    enqueue_launches(trial);
    own_->side.join(trial.stream);
  }

  /// What a program without poison has run before: the correct form, on every SM. Its output goes aside.
  void enqueue_earlier_launch(const Trial& trial) {
    Frame frame = trial.frame;
    frame.output = memory_.workspace.get();
    frame.stamps = gpu_.scratch();
    frame.slots = 2 * gpu_.card().sm_count * job_.launch.blocks_per_sm;
    enqueue(job_.kernel->forms.front().entry(), {frame.slots, job_.launch.block, shared_bytes_}, trial.stream, frame);
  }

  void enqueue_inputs(const Trial& trial) const {
    if (const auto prepare = job_.form->prepare()) enqueue(*prepare, {frame_.slots, 256}, trial.stream, trial.frame);
  }

  void enqueue_trial(const Trial& trial) {
    enqueue_inputs(trial);
    if (!job_.launch.poison_shared && job_.form->is_reproducer() && job_.form->is_tiled())
      enqueue_earlier_launch(trial);
    enqueue_stressed_launches(trial);
    if (job_.fault) {
      enqueue_fault(*job_.fault, trial.frame, routine_ ? routine_->raw_output(trial) : std::span<Word>(), gpu_.board(),
                    trial.stream);
    }
    if (routine_) routine_->digest(trial);
    if (job_.compares_sms()) enqueue_majority(trial.frame, own_->golden.get(), trial.stream);
    enqueue_comparison(comparison(trial.frame, own_->golden.get()), gpu_.card(), trial.stream);
  }

  GraphExec capture(uint32_t trials) {
    Trial trial = trial_on(own_->stream.get());
    return capture_graph(trial.stream, [&] {
      for (; trial.frame.trial_offset < trials; ++trial.frame.trial_offset) enqueue_trial(trial);
      enqueue_advance(gpu_.board(), trials, trial.stream);
    });
  }

  void begin(uint64_t salt) {
    *memory_.host_board = Scoreboard{};
    memory_.host_board->salt = salt;
    memory_.host_board->progress.first_seed = job_.problem.seed;
    GPUSOAK_CUDA(
        cudaMemcpyAsync(gpu_.board(), memory_.host_board.get(), sizeof(Scoreboard), cudaMemcpyHostToDevice, stream()));
    if (routine_) routine_->set_up(trial_on(stream()));
    if (const auto* tiled = std::get_if<Tiled>(&job_.form->code)) tiled->set_up(trial_on(stream()));
    enqueue_comparison(comparison(frame_, nullptr), gpu_.card(), stream());
  }

  /// No copy outlasts a call of the result, since the next batch may use the workspace.
  std::function<void()> traffic() {
    if (!job_.adds_traffic) return {};
    return [this] {
      if (!has_traffic_source_) enqueue_traffic_source(memory_.workspace.get(), gpu_.card(), own_->side.get());
      has_traffic_source_ = true;
      enqueue_traffic(memory_.workspace.get(), own_->side.get());
      GPUSOAK_CUDA(cudaStreamSynchronize(own_->side.get()));
    };
  }

  void enqueue_trials(uint32_t trials) {
    for (; trials >= trials_per_graph_; trials -= trials_per_graph_) {
      GPUSOAK_CUDA(cudaGraphLaunch(many_trials_.get(), stream()));
    }
    for (; trials > 0; --trials) GPUSOAK_CUDA(cudaGraphLaunch(one_trial_.get(), stream()));
    GPUSOAK_CUDA(
        cudaMemcpyAsync(memory_.host_board.get(), gpu_.board(), sizeof(Scoreboard), cudaMemcpyDeviceToHost, stream()));
  }

  std::vector<Word> download_tile(const Word* from) const { return gpu_.download(from, frame_.tile_words); }

  Outcome outcome(double seconds) {
    const Scoreboard& board = *memory_.host_board;
    Outcome outcome{.trials = board.compared,
                    .failures = board.failures,
                    .planted = board.planted,
                    .device_seconds = seconds,
                    .spread = board.spread,
                    .first_seed = board.progress.first_seed};
    if (job_.compares_sms()) outcome.last_majority = download_tile(own_->golden.get());
    if (board.saved_slot != 0) {
      const Word* const saved = memory_.saved_words.get();
      outcome.first_wrong = {board.saved_trial,  board.saved_slot - 1, board.saved_tile,
                             board.saved_sm,     download_tile(saved), download_tile(saved + frame_.tile_words),
                             board.saved_partner};
    }
    return outcome;
  }

  const CudaCard& gpu_;
  BatchMemory& memory_;
  std::shared_ptr<BatchResources> own_;
  Job job_;
  uint32_t shared_bytes_;
  Frame frame_;
  std::unique_ptr<Routine> routine_;
  uint32_t trials_per_graph_;
  GraphExec one_trial_;
  GraphExec many_trials_;
  bool has_traffic_source_ = false;
};

}  // namespace

Frame BatchMemory::frame_for(const Job& job) const {
  Frame frame = job.frame();
  frame.output = output.get();
  frame.stamps = stamps.get();
  frame.partners = partners.get();
  frame.workspace = workspace.get();
  frame.progress = &gpu.board()->progress;
  return frame;
}

std::unique_ptr<Batch> make_cuda_batch(BatchMemory& memory, std::shared_ptr<BatchResources> resources, const Job& job,
                                       uint32_t shared_bytes) {
  return std::make_unique<CudaBatch>(memory, std::move(resources), job, shared_bytes);
}

}  // namespace gpusoak
