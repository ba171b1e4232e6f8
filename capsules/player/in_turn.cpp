#include "capsules/player/in_turn.h"

namespace gpusoak {
namespace {

void run_and_put_back(Stepper& stepper, const Recording& step, uint32_t index) {
  stepper.run(index);
  const CapsuleNode& node = step.capsule.nodes[index];
  if (!node.varies) return;
  std::span<const uint8_t> data = step.data[index];
  for (const BufferRange& output : node.outputs) {
    stepper.write(output, data.first(output.bytes));
    data = data.subspan(output.bytes);
  }
}

}  // namespace

Pass play_in_turn(Stepper& stepper, const Recording& step, const StepPieces& pieces, const Turns& turns) {
  Pass pass{std::vector<uint64_t>(pieces.all().size())};
  for (uint32_t turn = 0; turn < step.capsule.nodes.size() && !pass.wrong_node; ++turn) {
    const uint32_t node = turns.order.empty() ? turn : turns.order[turn];
    run_and_put_back(stepper, step, node);
    const std::vector<uint64_t> digests = stepper.digests(pieces.of(node), false);
    std::ranges::copy(digests, pass.digests.begin() + pieces.first_of(node));
    if (!turns.expected.empty() &&
        !std::ranges::equal(digests, turns.expected.subspan(pieces.first_of(node), digests.size())))
      pass.wrong_node = node;
  }
  return pass;
}

std::optional<uint32_t> first_to_use_unwritten(Stepper& stepper, const Recording& step, const Heartbeat& heartbeat) {
  const Capsule& capsule = step.capsule;
  const std::vector<BufferRange> everything = cut_into_pieces(capsule.all_memory());
  std::vector<uint64_t> on_zeros;
  for (const uint8_t filling : {uint8_t{0}, kStepPoison}) {
    stepper.restore(everything);
    for (const BufferRange& range : capsule.unwritten_memory()) stepper.fill(range, filling);
    for (uint32_t node = 0; node < capsule.nodes.size(); ++node) {
      heartbeat();
      for (const BufferRange& range : capsule.nodes[node].allocated) stepper.fill(range, filling);
      run_and_put_back(stepper, step, node);
      uint64_t digest = 0;
      for (const uint64_t each : stepper.digests(everything, true)) digest = mix(digest ^ each);
      if (filling == 0) on_zeros.push_back(digest);
      if (digest != on_zeros[node]) return node;
    }
  }
  return std::nullopt;
}

}  // namespace gpusoak
