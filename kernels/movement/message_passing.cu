// The memory model between blocks. Blocks pair up; each writes a message with a plain store, then takes a ticket with
// an acquire-release atomic. Whoever comes second has synchronised with the first, so it must see that message, and it
// delivers both. Seeing the poison that was there before is the forbidden outcome. Nobody waits, so no launch shape
// can deadlock. A wrong tile implicates both blocks' SMs, though it carries the sender's stamp.
#include "kernels/core/tile.cuh"

namespace gpusoak::checks::message_passing {
namespace {

constexpr uint32_t kMessages = 1024;

__device__ Word* mailboxes(const Frame& frame, uint32_t slot) { return frame.workspace + size_t{slot} * 2 * kMessages; }
__device__ Word* tickets(const Frame& frame, uint32_t slot) { return mailboxes(frame, slot) + kMessages; }

__global__ void empty_mailboxes(Frame frame) {
  for (const uint32_t i : Share(threadIdx.x, kMessages)) {
    mailboxes(frame, blockIdx.x)[i] = kPoison;
    tickets(frame, blockIdx.x)[i] = 0;
  }
}

__device__ Word take_ticket(Word* counter) {
  Word ticket = 0;
  asm volatile("atom.acq_rel.gpu.add.u32 %0, [%1], 1;" : "=r"(ticket) : "l"(counter) : "memory");
  return ticket;
}

__global__ void __launch_bounds__(kMessages) message_passing(Frame frame) {
  const Tile tile(frame);
  const Input input(frame.seed(), tile.number());
  const uint32_t partner = tile.slot() ^ 1;
  for (const uint32_t i : tile.share(kMessages)) {
    const Word message = input.word(i);
    mailboxes(frame, tile.slot())[i] = message;
    if (partner < frame.slots) {
      if (take_ticket(&tickets(frame, tile.slot() & ~1U)[i]) == 0) continue;
      frame.slot_words(partner)[i] = mailboxes(frame, partner)[i];
    }
    tile.out()[i] = message;
  }
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input input(problem.seed, tile);
  for (uint32_t i = 0; i < kMessages; ++i) out[i] = input.word(i);
}

Shape shape(const Problem& /*problem*/) {
  return {.tile_words = kMessages, .tiles = 13, .workspace_bytes_per_slot = sizeof(Word) * 2 * kMessages};
}

const Registration registration({
    .name = "message_passing",
    .summary = "release and acquire between blocks",
    .forms = {{.code = Tiled{.entry = message_passing, .prepare = empty_mailboxes}}},
    .shape = shape,
    .reference = reference,
});

}  // namespace
}  // namespace gpusoak::checks::message_passing
