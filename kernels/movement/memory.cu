// Device memory. A trial writes the whole workspace, which is far larger than L2, and then reads it back. Each region
// moves on to the next of four patterns per trial: its words' addresses, random bits, and the inverse of each. The
// retention variant waits between writing and reading.
//
// A word is a value for its place in the page, XORed with a key for the page. The reader takes the key off and adds
// everything up in 64 bits, so the host knows each region's sum without going through it. The reader also notes the
// first word that differs, for its address.
#include <sstream>

#include "kernels/core/cuda.h"
#include "kernels/core/routine.h"
#include "kernels/core/tile.cuh"

namespace gpusoak::checks::memory {
namespace {

constexpr uint32_t kThreads = 256;
constexpr uint32_t kPageWords = 4 * kThreads;
constexpr uint32_t kRegionPages = 4096;
constexpr uint64_t kRegionBytes = uint64_t{kRegionPages} * kPageWords * sizeof(Word);
constexpr uint32_t kPatterns = 4;
constexpr uint32_t kWritePages = 4;  ///< per block
constexpr uint32_t kReadPages = 32;
constexpr uint32_t kReadsInFlight = 8;
constexpr std::chrono::milliseconds kRetentionWait{2000};

/// A region's tile.
struct Findings {
  unsigned long long sum;
  unsigned long long first_address;
  Word wrong_words;
  Word first_expected;
  Word first_actual;
  Word wrong_bits;
};

class Pattern {
 public:
  GPUSOAK_SHARED Pattern(uint64_t seed, uint32_t number)
      : salt_(static_cast<Word>(seed)), random_(number >= 2), inversion_(number % 2 == 0 ? 0 : ~Word{0}) {}

  GPUSOAK_SHARED Word in_page(uint32_t word) const { return (random_ ? scramble(salt_ - word) : word) ^ inversion_; }
  /// Addresses beyond 32 bits wrap around into the low ones.
  GPUSOAK_SHARED Word key(uint32_t page) const { return random_ ? scramble(salt_ + page) : rotate(page, 10); }

  __device__ uint4 for_thread() const {
    const uint32_t word = 4 * threadIdx.x;
    return {in_page(word), in_page(word + 1), in_page(word + 2), in_page(word + 3)};
  }

 private:
  Word salt_;
  bool random_;
  Word inversion_;
};

__device__ uint4* place(const Frame& frame, uint32_t page) {
  return reinterpret_cast<uint4*>(frame.workspace) + size_t{page} * kThreads + threadIdx.x;
}

__device__ uint4 with_key(uint4 v, Word key) { return {v.x ^ key, v.y ^ key, v.z ^ key, v.w ^ key}; }

__global__ void __launch_bounds__(kThreads) write_pages(Frame frame) {
  const uint32_t first = blockIdx.x * kWritePages;
  const Pattern pattern(frame.seed(), frame.tile_of(first / kRegionPages));
  const uint4 values = pattern.for_thread();
  for (uint32_t page = first; page < first + kWritePages; ++page)
    *place(frame, page) = with_key(values, pattern.key(page));
}

__device__ __attribute__((noinline)) void note_wrong(Findings& findings, const uint4* address, uint4 expected,
                                                     uint4 actual) {
  const Word wanted[] = {expected.x, expected.y, expected.z, expected.w};
  const Word found[] = {actual.x, actual.y, actual.z, actual.w};
  for (uint32_t i = 0; i < 4; ++i) {
    if (found[i] == wanted[i]) continue;
    atomicOr(&findings.wrong_bits, found[i] ^ wanted[i]);
    if (atomicAdd(&findings.wrong_words, 1U) != 0) continue;
    findings.first_address = reinterpret_cast<uintptr_t>(address) + i * sizeof(Word);
    findings.first_expected = wanted[i];
    findings.first_actual = found[i];
  }
}

__global__ void __launch_bounds__(kThreads) read_pages(Frame frame) {
  const uint32_t first = blockIdx.x * kReadPages;
  const Pattern pattern(frame.seed(), frame.tile_of(first / kRegionPages));
  auto& findings = *reinterpret_cast<Findings*>(frame.slot_words(first / kRegionPages));
  const uint4 values = pattern.for_thread();
  unsigned long long sum = 0;
  for (uint32_t page = first; page < first + kReadPages; page += kReadsInFlight) {
    uint4 read[kReadsInFlight];
#pragma unroll
    for (uint32_t i = 0; i < kReadsInFlight; ++i) read[i] = *place(frame, page + i);
#pragma unroll
    for (uint32_t i = 0; i < kReadsInFlight; ++i) {
      const Word key = pattern.key(page + i);
      const uint4 v = with_key(read[i], key);
      sum += uint64_t{v.x} + v.y + v.z + v.w;
      if (((v.x ^ values.x) | (v.y ^ values.y) | (v.z ^ values.z) | (v.w ^ values.w)) != 0) {
        note_wrong(findings, place(frame, page + i), with_key(values, key), read[i]);
      }
    }
  }
  for (int distance = kWarp / 2; distance > 0; distance /= 2) sum += __shfl_xor_sync(0xffffffff, sum, distance);
  if (threadIdx.x % kWarp == 0) atomicAdd(&findings.sum, sum);
}

__global__ void wait_for_decay(uint64_t nanoseconds) { device_sleep(nanoseconds); }

class MemoryRoutine final : public Routine {
 public:
  void set_up(const Trial& trial) override {
    GPUSOAK_CUDA(cudaMemsetAsync(trial.frame.workspace, 0x5a, raw_output(trial).size_bytes(), trial.stream));
  }

  void run(const Trial& trial) override {
    enqueue(write_pages, {trial.frame.slots * (kRegionPages / kWritePages), kThreads}, trial.stream, trial.frame);
    if (trial.problem.variant == 1) {
      enqueue(wait_for_decay, {1, 1}, trial.stream, std::chrono::nanoseconds(kRetentionWait).count());
    }
  }

  std::span<Word> raw_output(const Trial& trial) const override {
    return {trial.frame.workspace, trial.frame.slots * kRegionBytes / sizeof(Word)};
  }

  void digest(const Trial& trial) override {
    GPUSOAK_CUDA(cudaMemsetAsync(trial.frame.output, 0, trial.frame.slots * sizeof(Findings), trial.stream));
    enqueue(read_pages, {trial.frame.slots * (kRegionPages / kReadPages), kThreads}, trial.stream, trial.frame);
  }
};

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Pattern pattern(problem.seed, tile);
  Findings findings{};
  for (uint32_t word = 0; word < kPageWords; ++word) findings.sum += uint64_t{pattern.in_page(word)} * kRegionPages;
  memcpy(out.data(), &findings, sizeof findings);
}

std::string explain(const Problem& /*problem*/, std::span<const Word> /*expected*/, std::span<const Word> actual) {
  Findings found{};
  memcpy(&found, actual.data(), sizeof found);
  if (found.wrong_words == 0) return "a 16 MiB region doesn't add up to the host's sum";
  std::ostringstream text;
  text << "wrong words in a 16 MiB region: " << found.wrong_words << std::hex << ", in bits 0x" << found.wrong_bits
       << "; at device address 0x" << found.first_address << ", wrote 0x" << found.first_expected << " and read 0x"
       << found.first_actual;
  return text.str();
}

Shape shape(const Problem& problem) {
  const bool retention = problem.variant == 1;
  return {.tile_words = sizeof(Findings) / sizeof(Word),
          .tiles = kPatterns,
          .workspace_bytes_per_slot = kRegionBytes,
          .work_per_slot = 2.0 * kRegionBytes,
          .wait = retention ? kRetentionWait : std::chrono::milliseconds(0)};
}

const Registration registration({
    .name = "memory",
    .summary = "address, random and inverted patterns over --memory, and a retention wait",
    .forms = {{.code = ByRoutine{.make = [](const Trial&) { return std::make_unique<MemoryRoutine>(); },
                                 .fills_workspace = true}}},
    .variants = {{"patterns"}, {"retention"}},
    .shape = shape,
    .reference = reference,
    .load = {.unit = WorkUnit::bytes, .beside_walk = BesideWalk{.legs_at_once = 2}},
    .explain = explain,
});

}  // namespace
}  // namespace gpusoak::checks::memory
