#include "capsules/player/drafts.h"

#include "capsules/format/node_order.h"
#include "capsules/format/ranges.h"

namespace gpusoak {
namespace {

/// A kernel is run again this often from the same memory, unless it is slow.
constexpr int kLeastRepeats = 6;
constexpr int kMostRepeats = 48;
constexpr double kRepeatSeconds = 0.03;
/// A node that varies may change bytes at its edges only in some runs.
constexpr uint64_t kVaryingAlignment = 256;
constexpr size_t kMostRangesPerBuffer = 16;

class StepFinisher {
 public:
  StepFinisher(Stepper& stepper, Recording& step, const Heartbeat& heartbeat)
      : stepper_(stepper), step_(step), capsule_(step.capsule), heartbeat_(heartbeat), order_(step.capsule.nodes) {}

  /// Returns a node that differed all the same, if there was one.
  std::optional<uint32_t> run() {
    stepper_.start_again();
    written_.clear();
    for (uint32_t node = 0; node < capsule_.nodes.size(); ++node) written_.push_back(study(node));
    for (uint32_t node = 0; node < capsule_.nodes.size(); ++node) choose_outputs(node);
    stepper_.start_again();
    const StepPieces pieces(capsule_);
    heartbeat_();
    step_.digests = play_in_turn(stepper_, step_, pieces).digests;
    return choose_restored(pieces);
  }

 private:
  /// Aligned, and with as small gaps closed as leaves few ranges.
  StretchSet rounded(const StretchSet& bytes, uint64_t alignment) const {
    const StretchSet all = set_of(capsule_.all_memory());
    for (uint64_t gap = 256;; gap *= 4) {
      std::vector<BufferRange> ranges;
      size_t buffers = 0;
      for (const auto& [buffer, offset, size] : buffer_ranges(bytes)) {
        const bool is_new_buffer = ranges.empty() || ranges.back().buffer != buffer;
        buffers += is_new_buffer ? 1 : 0;
        if (is_new_buffer || offset > ranges.back().offset + ranges.back().bytes + gap)
          ranges.push_back({buffer, offset / alignment * alignment});
        ranges.back().bytes = (offset + size + alignment - 1) / alignment * alignment - ranges.back().offset;
      }
      if (ranges.size() <= kMostRangesPerBuffer * buffers) return set_of(ranges) & all;
    }
  }

  /// Runs the node, and returns what it has written.
  StretchSet study(uint32_t index) {
    heartbeat_();
    CapsuleNode& node = capsule_.nodes[index];
    node.seconds = stepper_.run(index);
    StretchSet written;
    if (node.kernel() != nullptr) written = study_kernel(index);
    const std::optional<MemoryArea> area = node.area();
    if (area && !std::holds_alternative<DownloadNode>(node.action))
      written = set_of(capsule_.ranges_at(area->extent()));
    stepper_.keep(buffer_ranges(written));
    return written;
  }

  StretchSet study_kernel(uint32_t index) {
    CapsuleNode& node = capsule_.nodes[index];
    StretchSet written = rounded(set_of(stepper_.changes()), kPieceAlignment);
    const std::vector<BufferRange> pieces = cut_into_pieces(buffer_ranges(written));
    const std::vector<uint64_t> first = stepper_.digests(pieces, false);
    double seconds = 0;
    for (int repeat = 0; repeat < kMostRepeats && (repeat < kLeastRepeats || seconds < kRepeatSeconds) && !node.varies;
         ++repeat) {
      stepper_.restore(pieces);
      const Conditions conditions{.stress = repeat % 4 == 3 ? Stress::scratch : Stress::none,
                                  .other_sms = repeat > 0,
                                  .poison_shared = repeat % 2 == 1};
      const double taken = stepper_.run(index, conditions);
      if (repeat == 0) node.seconds = std::min(node.seconds, taken);
      seconds += taken;
      node.varies = stepper_.digests(pieces, false) != first;
    }
    const StretchSet at_last = set_of(stepper_.changes());
    node.varies |= !contains(written, at_last);
    if (!node.varies) return written;
    written = rounded(written + at_last, kVaryingAlignment);
    step_.data[index].clear();
    for (const BufferRange& range : buffer_ranges(written))
      std::ranges::copy(stepper_.read(range), std::back_inserter(step_.data[index]));
    return written;
  }

  /// A kernel that has changed nothing has most likely written what was there already, somewhere near its pointers.
  StretchSet near_pointers(const KernelNode& kernel) const {
    constexpr uint64_t kReach = 4 << 20;
    StretchSet near;
    for (const Pointer& pointer : kernel.pointers) {
      for (const auto& [buffer, offset, one] : capsule_.ranges_at({pointer.address, 1}))
        near += stretch_of({buffer * kBufferSpacing + offset, kReach});
    }
    return rounded(near & set_of(capsule_.all_memory()), kPieceAlignment);
  }

  /// A node can't vouch for bytes that another may be writing meanwhile. Only a copy to the host has to.
  void choose_outputs(uint32_t index) {
    CapsuleNode& node = capsule_.nodes[index];
    if (const auto* download = std::get_if<DownloadNode>(&node.action)) {
      node.outputs = capsule_.ranges_at(download->from.extent());
      return;
    }
    StretchSet outputs = written_[index];
    if (outputs.empty() && node.kernel() != nullptr && !node.varies) outputs = near_pointers(*node.kernel());
    for (uint32_t other = 0; other < written_.size(); ++other) {
      if (order_.are_unordered(index, other)) outputs -= written_[other];
    }
    node.outputs = buffer_ranges(outputs);
    if (node.varies) step_.data[index] = part_of(step_.data[index], written_[index], outputs);
  }

  static Bytes part_of(const Bytes& data, const StretchSet& whole, const StretchSet& part) {
    Bytes kept;
    const uint8_t* start = data.data();
    for (const Stretch& each : whole) {
      for (const Stretch& wanted : part& each)
        kept.insert(kept.end(), start + (wanted.lower() - each.lower()), start + (wanted.upper() - each.lower()));
      start += range_of(each).bytes;
    }
    return kept;
  }

  /// Scratch memory needn't be restored, except where a digest takes in bytes that its node doesn't write.
  std::optional<uint32_t> choose_restored(const StepPieces& pieces) {
    constexpr int kWidenings = 2;
    constexpr int kConfirmations = 4;
    StretchSet restored;
    for (const StretchSet& each : written_) restored += each;
    restored -= set_of(capsule_.unwritten_memory());
    for (int widenings = 0, confirmations = 0; confirmations < kConfirmations;) {
      heartbeat_();
      capsule_.restored = buffer_ranges(restored);
      stepper_.restore(capsule_.restored);
      const std::vector<uint64_t> digests = play_in_turn(stepper_, step_, pieces).digests;
      const auto first_wrong =
          static_cast<uint32_t>(std::ranges::mismatch(digests, step_.digests).in1 - digests.begin());
      confirmations = first_wrong == digests.size() ? confirmations + 1 : 0;
      if (confirmations > 0) continue;
      if (widenings > kWidenings) return pieces.node_of(first_wrong);
      for (uint32_t piece = first_wrong; piece < digests.size(); ++piece) {
        if (digests[piece] != step_.digests[piece]) restored += set_of({&pieces.all()[piece], 1});
      }
      if (widenings == kWidenings) restored = set_of(capsule_.all_memory());
      ++widenings;
    }
    return std::nullopt;
  }

  Stepper& stepper_;
  Recording& step_;
  Capsule& capsule_;
  const Heartbeat& heartbeat_;
  NodeOrder order_;
  std::vector<StretchSet> written_;  ///< by node
};

/// Gathers the buffers that a kernel can reach, as they are now.
class LaunchTaker {
 public:
  LaunchTaker(Stepper& stepper, const Recording& step, const KernelNode& kernel)
      : stepper_(stepper), step_(step.capsule) {
    launch_ = {{.title = kernel.title, .program = step_.program, .card = step_.card, .nodes = {{kernel}}},
               {step.code[kernel.module]}};
    std::get<KernelNode>(launch_.capsule.nodes.front().action).module = 0;
    for (uint32_t index = 0; index < step_.buffers.size(); ++index) {
      if (!step_.buffers[index].variable.empty() && step_.buffers[index].module == kernel.module) add(index);
    }
    for (const Pointer& pointer : kernel.pointers) add_at(pointer.address);
    for (size_t next = 0; next < taken_.size(); ++next) {
      for (const uint64_t address : words_near(launch_.capsule.buffers[next].address, launch_.before[next]))
        add_at(address);
    }
  }

  Recording with_result() && {
    for (const BufferRange& buffer : taken_) launch_.after.push_back(stepper_.read(buffer));
    return std::move(launch_);
  }

 private:
  void add_at(uint64_t address) {
    for (uint32_t index = 0; index < step_.buffers.size(); ++index) {
      const Buffer& buffer = step_.buffers[index];
      if (buffer.variable.empty() && address - buffer.address < buffer.before.bytes) add(index);
    }
  }

  void add(uint32_t index) {
    if (std::ranges::count(taken_, index, &BufferRange::buffer) > 0) return;
    const Buffer& buffer = step_.buffers[index];
    taken_.push_back({index, 0, buffer.before.bytes});
    launch_.capsule.buffers.push_back(
        {.address = buffer.address, .variable = buffer.variable, .before = {buffer.before.bytes}});
    launch_.before.push_back(stepper_.read(taken_.back()));
  }

  Stepper& stepper_;
  const Capsule& step_;
  Recording launch_;
  std::vector<BufferRange> taken_;
};

}  // namespace

void finish_step(Stepper& stepper, Recording& draft, const Heartbeat& heartbeat) {
  constexpr int kAttempts = 4;
  StepFinisher finisher(stepper, draft, heartbeat);
  for (int attempt = 1;; ++attempt) {
    const std::optional<uint32_t> differing = finisher.run();
    if (!differing) break;
    CapsuleNode& node = draft.capsule.nodes[*differing];
    if (attempt == kAttempts || node.kernel() == nullptr)
      throw BadCapsule("it doesn't give the same bits twice, from node " + std::to_string(*differing + 1) + " (" +
                       node.name() + ") on");
    node.varies = true;
  }
  draft.capsule.kind = Capsule::step;
}

void take_launches(Stepper& stepper, const Recording& step, std::span<const uint32_t> nodes, const Heartbeat& heartbeat,
                   const std::function<void(Recording&)>& take) {
  uint32_t next = 0;
  for (const uint32_t node : nodes) {
    for (; next < node; ++next) {
      heartbeat();
      stepper.run(next);
    }
    heartbeat();
    LaunchTaker taker(stepper, step, *step.capsule.nodes[node].kernel());
    stepper.run(next++);
    Recording launch = std::move(taker).with_result();
    take(launch);
  }
}

}  // namespace gpusoak
