// The host's side of the tensor checks.
#include "kernels/tensor/chain.h"

namespace gpusoak {
namespace {

constexpr uint32_t kQuad = 4;

uint32_t sums_per_thread(const TensorUnit& unit, const Chain& chain) {
  return chain.rounds * chain.groups * chain.passes * kChainSteps * unit.columns / 2;
}

/// A quad's next two rows of A.
std::array<Line, 2> next_rows(const TensorFormat& format, const Band& band, std::span<OperandStream, kQuad> quad) {
  std::array<std::array<uint64_t, 8>, 2> registers{};
  for (uint32_t lane = 0; lane < kQuad; ++lane) {
    for (uint32_t i = 0; i < 4; ++i) {
      registers[i % 2][i / 2 * kQuad + lane] =
          format.bits == 64 ? band.operand(quad[lane].next<uint64_t>()) : band.operand(quad[lane].next<Word>());
    }
  }
  return {Line(format, registers[0]), Line(format, registers[1])};
}

}  // namespace

HostChain::HostChain(const TensorUnit& unit, const Adder& adder, const Chain& chain, uint64_t seed, uint32_t tile)
    : unit_(unit),
      adder_(adder),
      chain_(chain),
      seed_(seed),
      tile_(tile),
      operands_(unit.format, chain.numbers, seed, tile) {
  columns_.reserve(kChainSteps * unit.columns);
  for (uint32_t column = 0; column < kChainSteps * unit.columns; ++column) {
    std::array<uint64_t, 8> registers{};
    for (uint32_t place = 0; place < registers.size(); ++place) {
      const uint32_t index = ChainOperands::b_index(column, place);
      registers[place] = unit.format.bits == 64 ? operands_.b<uint64_t>(index) : operands_.b<Word>(index);
    }
    columns_.emplace_back(unit.format, registers);
  }
}

void HostChain::run(uint32_t thread, FaultTap& tap, const std::function<void(Sums)>& after_round) const {
  const uint32_t first = thread / kQuad * kQuad;
  std::array<OperandStream, kQuad> quad{
      {{seed_, tile_, first}, {seed_, tile_, first + 1}, {seed_, tile_, first + 2}, {seed_, tile_, first + 3}}};
  std::vector<uint64_t> sums(unit_.columns / 2);
  for (uint32_t round = 0; round < chain_.rounds; ++round) {
    const Window window = operands_.a_window(round);
    std::ranges::fill(sums, 0);
    for (uint32_t group = 0; group < chain_.groups; ++group) {
      const Band band = group == 0 ? operands_.band(window) : operands_.later_band(window);
      std::vector<std::array<Line, 2>> a;
      a.reserve(kChainSteps);
      for (uint32_t step = 0; step < kChainSteps; ++step) a.push_back(next_rows(unit_.format, band, quad));
      for (uint32_t step = 0; step < chain_.passes * kChainSteps; ++step) {
        const std::array<Line, 2>& rows = a[step % kChainSteps];
        const uint32_t part_of_b = (step + step / kChainSteps) % kChainSteps;
        const Line* const part = &columns_[part_of_b * unit_.columns + thread % kQuad * 2];
        for (uint32_t i = 0; i < sums.size(); ++i) {
          sums[i] = tap(tensor_sum(unit_.format, adder_, rows[i / 2 % 2], part[i / 4 * 8 + i % 2], sums[i]));
        }
      }
    }
    after_round(sums);
  }
}

Word HostChain::digest(uint32_t thread, FaultTap tap) const {
  Word digest = 0;
  run(thread, tap, [&](Sums sums) {
    const auto count = static_cast<uint32_t>(sums.size());
    const std::vector<Word> words(sums.begin(), sums.end());
    digest =
        unit_.format.bits == 64 ? digest_sums(digest, sums.data(), count) : digest_sums(digest, words.data(), count);
  });
  return digest;
}

bool chain_fault_shows(const TensorUnit& unit, Chain chain, uint64_t seed) {
  // Rounds are independent, and a digest keeps every difference, so one round stands for all.
  chain.rounds = 1;
  Dice dice(seed);
  const Adder adder = unit.adder(90);
  const HostChain tile(unit, adder, chain, dice.wide(), 0);
  // An adder that keeps fewer bits than FP32 has no others that could be wrong.
  const uint32_t unused_bits = 23 - adder.result_bits;
  const uint32_t bit = unused_bits + dice.below((unit.format.bits == 64 ? 64 : 32) - unused_bits);
  return tile.digest(0) != tile.digest(0, {dice.below(sums_per_thread(unit, chain)), bit});
}

Kernel chain_check(Kernel kernel, const TensorUnit& unit, uint32_t shared_bytes,
                   const std::optional<SecondUnit>& second) {
  const Answer answer = unit.format.is_integer() ? Answer(HostKnows{}) : Answer(HostModels{});
  kernel.variants = {{"default"}, {"real", answer}, {"sustained", answer, Trials::only_fresh}};
  if (second) {
    kernel.variants.push_back({"real" + second->suffix, answer});
    kernel.variants.push_back({"sustained" + second->suffix, answer, Trials::only_fresh});
  }
  const auto unit_of = [unit, second](uint32_t variant) {
    return second && variant >= kChainVariants ? second->unit : unit;
  };
  const auto chain_for = [unit](uint32_t variant) { return chain_of(variant, unit.sustained_passes); };

  kernel.extent = Extent::architecture;
  kernel.tensor_use = unit.path == TensorPath::wgmma ? TensorUse::at_full_speed : TensorUse::by_mma;
  kernel.shape = [unit_of, chain_for, shared_bytes](const Problem& problem) {
    const TensorUnit own = unit_of(problem.variant);
    const Chain chain = chain_for(problem.variant);
    const double sums = 1.0 * kChainThreads * sums_per_thread(own, chain);
    return Shape{.tile_words = kChainThreads,
                 .tiles = 3,
                 .shared_bytes = shared_bytes,
                 .work_per_slot = chain.groups > 1 ? 2 * own.format.depth() * sums : 0,
                 .results_per_slot = sums};
  };
  kernel.reference = [unit_of, chain_for](const Problem& problem, uint32_t tile, std::span<const uint32_t> offsets,
                                          std::span<Word> out) {
    const TensorUnit own = unit_of(problem.variant);
    const HostChain chain(own, own.adder(static_cast<int>(problem.extent)), chain_for(problem.variant), problem.seed,
                          tile);
    for (const uint32_t thread : offsets) out[thread] = chain.digest(thread);
  };
  kernel.planted_fault_shows = [unit_of, chain_for](uint64_t seed, uint32_t variant) {
    return chain_fault_shows(unit_of(variant), chain_for(variant), seed);
  };
  return kernel;
}

}  // namespace gpusoak
