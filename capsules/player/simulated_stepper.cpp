#include "capsules/player/simulated_stepper.h"

#include "capsules/player/pieces.h"

namespace gpusoak {
namespace {

class SimulatedStepper final : public Stepper {
 public:
  explicit SimulatedStepper(const Recording& recording) : recording_(recording) {}

  void start_again() override {
    live_ = recording_.before;
    kept_ = recording_.before;
  }

  double run(uint32_t node, const Conditions& /*conditions*/) override {
    const NodeAction& action = recording_.capsule.nodes[node].action;
    if (const auto* kernel = std::get_if<KernelNode>(&action)) launch(*kernel);
    if (const auto* copy = std::get_if<CopyNode>(&action)) store(copy->to, load(copy->from));
    if (const auto* upload = std::get_if<UploadNode>(&action)) store(upload->to, recording_.data[node]);
    if (const auto* fill = std::get_if<FillNode>(&action)) {
      Bytes bytes(fill->to.bytes * fill->to.rows);
      for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<uint8_t>(fill->value >> 8 * (i % fill->unit));
      store(fill->to, bytes);
    }
    return 1e-5;
  }

  std::vector<BufferRange> changes() override {
    std::vector<BufferRange> ranges;
    for (const BufferRange& piece : cut_into_pieces(recording_.capsule.all_memory())) {
      const std::span now = in(live_, piece);
      const std::span then = in(kept_, piece);
      const uint64_t first = std::ranges::mismatch(now, then).in1 - now.begin();
      const uint64_t end = now.rend() - std::mismatch(now.rbegin(), now.rend(), then.rbegin()).first;
      if (first < end) ranges.push_back({piece.buffer, piece.offset + first, end - first});
    }
    return ranges;
  }

  void keep(std::span<const BufferRange> ranges) override {
    for (const BufferRange& range : ranges) std::ranges::copy(in(live_, range), in(kept_, range).begin());
  }

  void restore(std::span<const BufferRange> ranges) override {
    for (const BufferRange& range : ranges) write(range, in(kept_, range));
  }

  std::vector<uint64_t> digests(std::span<const BufferRange> pieces, bool ignores_poison) override {
    std::vector<uint64_t> found;
    for (const BufferRange& piece : pieces) found.push_back(digest_of_piece(in(live_, piece), ignores_poison));
    return found;
  }

  Bytes read(const BufferRange& range) override { return {in(live_, range).begin(), in(live_, range).end()}; }
  void write(const BufferRange& range, std::span<const uint8_t> contents) override {
    std::ranges::copy(contents, in(live_, range).begin());
  }
  void fill(const BufferRange& range, uint8_t value) override { std::ranges::fill(in(live_, range), value); }

 private:
  static std::span<uint8_t> in(std::vector<Bytes>& memory, const BufferRange& range) {
    return std::span(memory[range.buffer]).subspan(range.offset, range.bytes);
  }

  std::vector<BufferRange> ranges_of(const MemoryArea& area) const {
    std::vector<BufferRange> ranges;
    for (uint64_t row = 0; row < area.rows; ++row)
      std::ranges::copy(recording_.capsule.ranges_at({area.address + row * area.pitch, area.bytes}),
                        std::back_inserter(ranges));
    return ranges;
  }

  Bytes load(const MemoryArea& area) {
    Bytes bytes;
    for (const BufferRange& range : ranges_of(area)) std::ranges::copy(in(live_, range), std::back_inserter(bytes));
    return bytes;
  }

  void store(const MemoryArea& area, std::span<const uint8_t> bytes) {
    for (const BufferRange& range : ranges_of(area)) {
      if (range.bytes > bytes.size()) return;
      write(range, bytes.first(range.bytes));
      bytes = bytes.subspan(range.bytes);
    }
  }

  void launch(const KernelNode& kernel) {
    const auto input = std::ranges::find(kernel.pointers, 1U, &Pointer::argument);
    const auto output = std::ranges::find(kernel.pointers, 2U, &Pointer::argument);
    if (input == kernel.pointers.end() || output == kernel.pointers.end()) return;
    const uint64_t bytes = std::min(kernel.launch.blocks(), kMostCapsuleBytes) * kernel.launch.threads() * sizeof(Word);
    Bytes words = load({input->address, bytes});
    const Word key = kernel.symbol.find("atomics") == std::string::npos ? 1 : dice_.word();
    for (size_t at = 0; at + sizeof(Word) <= words.size(); at += sizeof(Word)) {
      const Word result = scramble(static_cast<Word>(unit_at(words.data(), words.size(), at) + at), key);
      std::memcpy(&words[at], &result, sizeof result);
    }
    store({output->address, words.size()}, words);
  }

  const Recording& recording_;
  std::vector<Bytes> live_ = recording_.before;
  std::vector<Bytes> kept_ = recording_.before;
  Dice dice_{1};
};

}  // namespace

std::unique_ptr<Stepper> load_simulated_stepper(const Recording& recording) {
  if (!recording.capsule.card.model.starts_with("Simulated"))
    throw DeviceError("a simulated GPU can't run the nodes of a real one's step");
  return std::make_unique<SimulatedStepper>(recording);
}

}  // namespace gpusoak
