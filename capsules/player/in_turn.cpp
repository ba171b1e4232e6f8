#include "capsules/player/in_turn.h"

namespace gpusoak {

Pass play_in_turn(Stepper& stepper, const Recording& step, const StepPieces& pieces, const Turns& turns) {
  const auto fill = [&](const std::vector<BufferRange>& ranges) {
    if (!turns.unwritten) return;
    for (const BufferRange& range : ranges) stepper.fill(range, *turns.unwritten);
  };
  fill(step.capsule.unwritten_memory());
  Pass pass{std::vector<uint64_t>(pieces.all().size())};
  for (uint32_t turn = 0; turn < step.capsule.nodes.size() && !pass.wrong_node; ++turn) {
    const uint32_t index = turns.order.empty() ? turn : turns.order[turn];
    const CapsuleNode& node = step.capsule.nodes[index];
    fill(node.allocated);
    stepper.run(index);
    if (node.varies) {
      std::span<const uint8_t> data = step.data[index];
      for (const BufferRange& output : node.outputs) {
        stepper.write(output, data.first(output.bytes));
        data = data.subspan(output.bytes);
      }
    }
    const std::vector<uint64_t> digests = stepper.digests(pieces.of(index), turns.unwritten.has_value());
    std::ranges::copy(digests, pass.digests.begin() + pieces.first_of(index));
    if (!turns.expected.empty() &&
        !std::ranges::equal(digests, turns.expected.subspan(pieces.first_of(index), digests.size())))
      pass.wrong_node = index;
  }
  return pass;
}

}  // namespace gpusoak
