// A step on a real GPU. Each batch starts from all of the recorded memory, and between its trials only what the step
// needs is restored.
#include <utility>

#include "capsules/format/node_order.h"
#include "capsules/player/cuda_capsule.h"
#include "capsules/player/pieces.h"

namespace gpusoak {
namespace {

class CudaStep final : public CudaCapsule {
 public:
  CudaStep(const CudaCard& gpu, Reservations& reservations, const Recording& recording)
      : CudaCapsule(gpu, reservations, recording),
        order_(recording.capsule.nodes),
        pieces_(recording.capsule),
        live_pieces_(gpu, nodes().live_pieces(pieces_.all())),
        expected_(gpu, recording.digests),
        all_memory_(gpu, nodes().pairs_in(recording.capsule.all_memory())),
        restored_(gpu, nodes().pairs_in(recording.capsule.restored)),
        streams_(order_.stream_count()) {
    for (uint32_t node = 0; node < step().nodes.size(); ++node) {
      if (step().nodes[node].varies) prepare_put_back(node);
      for (const uint32_t earlier : step().nodes[node].after) {
        if (order_.stream_of(earlier) != order_.stream_of(node)) finished_[earlier] = make_event();
      }
    }
  }

  uint32_t most_blocks_per_sm() const override { return 1; }

 private:
  /// It belongs to no node.
  static constexpr uint32_t kNoPiece = UINT32_MAX;

  struct PutBack {
    DeviceList<uint8_t> data;
    DeviceList<PiecePair> pairs;
  };

  const Capsule& step() const { return recording().capsule; }

  void prepare_put_back(uint32_t node) {
    PutBack& put_back = put_backs_[node];
    put_back.data = {gpu(), recording().data[node]};
    std::vector<PiecePair> pairs = nodes().pairs_in(step().nodes[node].outputs);
    uint8_t* next = put_back.data.get().data();
    for (PiecePair& pair : pairs) pair.kept = std::exchange(next, next + pair.bytes);
    put_back.pairs = {gpu(), pairs};
  }

  void begin_batch(const Conditions& /*conditions*/) override {
    GPUSOAK_CUDA(cudaMemsetAsync(&log_->piece, 0, sizeof log_->piece, gpu().stream()));
    enqueue_copies(all_memory_.get(), Direction::to_live, gpu().stream());
  }

  /// One that has whole words, if there is any.
  uint32_t piece_to_plant_in() {
    const std::vector<BufferRange>& all = pieces_.all();
    const uint64_t start = dice().wide();
    for (uint32_t tried = 0; tried < all.size(); ++tried) {
      const auto index = static_cast<uint32_t>((start + tried) % all.size());
      const bool is_download = std::holds_alternative<DownloadNode>(step().nodes[pieces_.node_of(index)].action);
      if (!is_download && all[index].bytes >= sizeof(Word) &&
          bits_as<uintptr_t>(nodes().live(all[index])) % sizeof(Word) == 0)
        return index;
    }
    return kNoPiece;
  }

  void enqueue_check(uint32_t node, cudaStream_t stream) const {
    enqueue_digest_check({live_pieces_.get().data(), expected_.get().data(), progress(), trial_digests(), log_.get()},
                         pieces_.first_of(node), static_cast<uint32_t>(pieces_.of(node).size()), stream);
  }

  /// The fault is taken out again after the check. A later node might use that word as an index, and crash.
  void enqueue_faulty_check(const Fault& fault, uint32_t index, cudaStream_t stream) {
    const BufferRange& piece = pieces_.all()[index];
    uint8_t* const live = nodes().live(piece);
    enqueue_write({unspoilt_.get(), live, piece.bytes}, stream);
    enqueue_planting(fault, {reinterpret_cast<Word*>(live), piece.bytes / sizeof(Word)}, stream);
    enqueue_check(pieces_.node_of(index), stream);
    enqueue_write({live, unspoilt_.get(), piece.bytes}, stream);
  }

  void enqueue_work(const Conditions& conditions) override {
    const uint32_t spoilt = conditions.fault ? piece_to_plant_in() : kNoPiece;
    for (const SideStream& stream : streams_) stream.fork_from(gpu().stream());
    for (uint32_t node = 0; node < step().nodes.size(); ++node) {
      cudaStream_t stream = streams_[order_.stream_of(node)].get();
      for (const uint32_t earlier : step().nodes[node].after) {
        if (order_.stream_of(earlier) != order_.stream_of(node))
          GPUSOAK_CUDA(cudaStreamWaitEvent(stream, finished_.at(earlier).get()));
      }
      nodes().enqueue(node, stream);
      if (put_backs_.contains(node)) enqueue_copies(put_backs_.at(node).pairs.get(), Direction::to_live, stream);
      if (conditions.fault && pieces_.node_of(spoilt) == node) {
        enqueue_faulty_check(*conditions.fault, spoilt, stream);
      } else {
        enqueue_check(node, stream);
      }
      if (finished_.contains(node)) GPUSOAK_CUDA(cudaEventRecord(finished_.at(node).get(), stream));
    }
    for (const SideStream& stream : streams_) stream.join(gpu().stream());
  }

  void enqueue_end_of_trial(const Conditions& /*conditions*/) override {
    enqueue_copies(restored_.get(), Direction::to_live, gpu().stream());
  }

  void end_batch(const Conditions& /*conditions*/, Playback& playback) override {
    if (playback.failures() == 0) return;
    const uint32_t index = gpu().download(&log_->piece, 1).front() - 1;
    if (index < pieces_.all().size())
      playback.wrong_piece = {index, gpu().download(log_->contents, pieces_.all()[index].bytes)};
  }

  NodeOrder order_;
  StepPieces pieces_;
  DeviceList<LivePiece> live_pieces_;
  DeviceList<uint64_t> expected_;
  DeviceList<PiecePair> all_memory_;
  DeviceList<PiecePair> restored_;
  std::vector<SideStream> streams_;
  std::map<uint32_t, Event> finished_;  ///< of the nodes that another stream waits for
  std::map<uint32_t, PutBack> put_backs_;
  DeviceArray<WrongPieceLog> log_ = device_array<WrongPieceLog>(1);
  DeviceArray<uint8_t> unspoilt_ = device_array<uint8_t>(kDigestedBytes);
};

}  // namespace

std::unique_ptr<LoadedCapsule> load_cuda_step(const CudaCard& gpu, Reservations& reservations,
                                              const Recording& recording) {
  return std::make_unique<CudaStep>(gpu, reservations, recording);
}

}  // namespace gpusoak
