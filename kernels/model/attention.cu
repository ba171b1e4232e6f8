// Fused attention as FlashAttention does it: scores on the tensor cores, a running maximum and sum for the softmax, and
// the weights rounded to BF16 and multiplied with V without leaving the registers. In the field, more defective cards
// have failed first in such kernels than in a plain GEMM.
//
// One variant takes its exponentials from a polynomial, so the host's model gives every bit. The other takes them from
// the special function unit, as production does; there SMs vote, and the host bounds the error. Rounding the
// weights would hide a wrong low bit of a score, so the tile ends with a checksum of each query's scores.
#include <cuda_bf16.h>

#include "kernels/movement/matrix_moves.cuh"
#include "kernels/tensor/mma_instructions.cuh"

namespace gpusoak::checks::attention {
namespace {

enum Kind : uint32_t { kPolynomial, kEx2 };
enum Matrix : uint32_t { kQ, kK, kV };
constexpr uint32_t kTokens = 64;
constexpr uint32_t kHead = 64;
constexpr uint32_t kKeysAtOnce = 32;
constexpr uint32_t kResults = kTokens * kHead;
constexpr uint32_t kThreads = kTokens / 16 * kWarp;
/// Rows of 32 words are padded, so that a matrix load meets every bank once.
constexpr uint32_t kRowWords = kHead / 2 + 4;
/// log2(e) over the root of the head's size.
constexpr float kScoreScale = 0.18033688F;
constexpr float kLowestScore = -1e4F;

/// Two BF16 numbers of either sign, between 1/8 and 2.
GPUSOAK_SHARED inline Word pair_at(const Input& input, uint32_t matrix, uint32_t token, uint32_t pair) {
  return (input.word((matrix * kTokens + token) * kHead / 2 + pair) & 0x81ff81ff) | 0x3e003e00;
}

GPUSOAK_SHARED inline Word to_pair(float low, float high) {
  return bits_as<Word>(__nv_bfloat162_raw(__floats2bfloat162_rn(low, high)));
}

/// 2^x, for x that isn't positive.
GPUSOAK_SHARED inline float exponential(float x, [[maybe_unused]] uint32_t kind) {
#ifdef __CUDA_ARCH__
  if (kind == kEx2) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  }
#endif
  const float whole = floorf(fmaxf(x, -100.0F));
  const float rest = fmaxf(x, -100.0F) - whole;
  const float power = fmaf(fmaf(fmaf(0.07802452F, rest, 0.22606716F), rest, 0.69583356F), rest, 0.99992522F);
  return power * bits_as<float>(static_cast<Word>(127 + static_cast<int>(whole)) << 23);
}

/// The softmax of one row, so far, as one of the four lanes that share the row has it.
struct Softmax {
  /// Returns the factor by which what has been summed must shrink.
  GPUSOAK_SHARED float raise_top(float highest_score, uint32_t kind) {
    const float before = top;
    top = fmaxf(top, highest_score * kScoreScale);
    const float shrink = exponential(before - top, kind);
    sum *= shrink;
    return shrink;
  }

  GPUSOAK_SHARED Word weigh(float score, float next_score, uint32_t kind) {
    checksum += scramble(bits_as<Word>(score), bits_as<Word>(next_score));
    const float low = exponential(score * kScoreScale - top, kind);
    const float high = exponential(next_score * kScoreScale - top, kind);
    sum += low + high;
    return to_pair(low, high);
  }

  float top = kLowestScore;
  float sum = 0;
  Word checksum = 0;
};

/// The row that this lane gives to a load of 16 x 16 elements: its four matrices go down first.
__device__ const Word* row_for_load(uint32_t matrix, uint32_t token, uint32_t column) {
  const uint32_t lane = threadIdx.x % kWarp;
  return shared_array<Word>() + (matrix * kTokens + token + lane % 16) * kRowWords + column / 2 + lane / 16 * 4;
}

/// Of 16 queries against the next keys, four to each fragment of eight keys.
__device__ void compute_scores(uint32_t query, uint32_t key, float (&scores)[kKeysAtOnce / 2]) {
#pragma unroll
  for (uint32_t column = 0; column < kHead; column += 16) {
    Word q[4] = {};
    load_matrices<false>(row_for_load(kQ, query, column), q);
#pragma unroll
    for (uint32_t i = 0; i < kKeysAtOnce / 16; ++i) {
      Word k[4] = {};
      load_matrices<false>(row_for_load(kK, key + 16 * i, column), k);
      MmaBf16::mma(&scores[8 * i], q, {k[0], k[2]});
      MmaBf16::mma(&scores[8 * i + 4], q, {k[1], k[3]});
    }
  }
}

__device__ void add_values(uint32_t key, const Word (&weights)[4], float (&sums)[kHead / 2]) {
#pragma unroll
  for (uint32_t column = 0; column < kHead; column += 16) {
    Word v[4] = {};
    load_matrices<true>(row_for_load(kV, key, column), v);
    MmaBf16::mma(&sums[column / 2], weights, {v[0], v[1]});
    MmaBf16::mma(&sums[column / 2 + 4], weights, {v[2], v[3]});
  }
}

/// One warp's 16 queries. Scores and sums alternate in pairs between a lane's two rows.
__device__ void attend(uint32_t query, uint32_t kind, Word* out) {
  Softmax rows[2];
  float sums[kHead / 2] = {};
#pragma unroll 1
  for (uint32_t key = 0; key < kTokens; key += kKeysAtOnce) {
    float scores[kKeysAtOnce / 2] = {};
    compute_scores(query, key, scores);
#pragma unroll
    for (uint32_t row = 0; row < 2; ++row) {
      float highest = kLowestScore;
#pragma unroll
      for (uint32_t i = 2 * row; i < kKeysAtOnce / 2; i += 4) highest = fmaxf(highest, fmaxf(scores[i], scores[i + 1]));
      for (const int distance : {1, 2}) highest = fmaxf(highest, __shfl_xor_sync(0xffffffff, highest, distance));
      const float shrink = rows[row].raise_top(highest, kind);
#pragma unroll
      for (uint32_t i = 0; i < kHead / 4; ++i) sums[i / 2 * 4 + 2 * row + i % 2] *= shrink;
    }
#pragma unroll
    for (uint32_t half = 0; half < kKeysAtOnce / 16; ++half) {
      Word weights[4];
#pragma unroll
      for (uint32_t i = 0; i < 4; ++i)
        weights[i] = rows[i % 2].weigh(scores[8 * half + 2 * i], scores[8 * half + 2 * i + 1], kind);
      add_values(key + 16 * half, weights, sums);
    }
  }
  for (Softmax& row : rows) {
    for (const int distance : {1, 2}) {
      row.sum += __shfl_xor_sync(0xffffffff, row.sum, distance);
      row.checksum += __shfl_xor_sync(0xffffffff, row.checksum, distance);
    }
  }
  const uint32_t lane = threadIdx.x % kWarp;
  if (lane % 4 < 2)
    out[kResults + query + lane % 4 * 8 + lane / 4] = lane % 4 == 0 ? rows[0].checksum : rows[1].checksum;
#pragma unroll
  for (uint32_t i = 0; i < kHead / 2; ++i) {
    const uint32_t row = i / 2 % 2;
    put(out, (query + 8 * row + lane / 4) * kHead + i / 4 * 8 + lane % 4 * 2 + i % 2, sums[i] / rows[row].sum);
  }
}

__global__ void __launch_bounds__(kThreads) attention(Frame frame) {
  const Tile tile(frame);
  const Input input(frame.seed(), tile.number());
  for (const uint32_t i : tile.share(3 * kTokens * kHead / 2)) {
    const uint32_t row = i / (kHead / 2);
    shared_array<Word>()[row * kRowWords + i % (kHead / 2)] =
        pair_at(input, row / kTokens, row % kTokens, i % (kHead / 2));
  }
  __syncthreads();
  for (uint32_t warp = threadIdx.x / kWarp; warp < kThreads / kWarp; warp += blockDim.x / kWarp)
    attend(16 * warp, frame.variant, tile.out());
}

/// Sixteen elements, from a function that gives them in pairs.
template <class Pair>
Line line_of(Pair pair) {
  std::array<uint64_t, 8> registers{};
  for (uint32_t i = 0; i < registers.size(); ++i) registers[i] = pair(i);
  return {kTensorBf16, registers};
}

float add_products(const Adder& adder, float sum, const Line& a, const Line& b, FaultTap& tap) {
  return bits_as<float>(tap(static_cast<Word>(tensor_sum(kTensorBf16, adder, a, b, bits_as<Word>(sum)))));
}

/// Q and K by token, and V by column, each in four lines.
using Lines = std::vector<std::array<Line, 4>>;

Lines lines_of(const Input& input, uint32_t matrix) {
  Lines lines(kTokens);
  for (uint32_t n = 0; n < 4 * kTokens; ++n) {
    lines[n / 4][n % 4] = line_of([&](uint32_t i) {
      const uint32_t pair = n % 4 * 8 + i;
      if (matrix != kV) return pair_at(input, matrix, n / 4, pair);
      const auto element = [&](uint32_t token) { return pair_at(input, kV, token, n / 8) >> n / 4 % 2 * 16 & 0xffff; };
      return element(2 * pair) | element(2 * pair + 1) << 16;
    });
  }
  return lines;
}

/// Writes one query's results, and returns the checksum of its scores.
Word attend_on_host(const Adder& adder, const std::array<Line, 4>& query, const Lines& keys, const Lines& values,
                    FaultTap& tap, Word* out) {
  std::array<Softmax, 4> lanes{};
  std::array<float, kHead> sums{};
  for (uint32_t key = 0; key < kTokens; key += kKeysAtOnce) {
    std::array<float, kKeysAtOnce> scores{};
    for (uint32_t i = 0; i < 4 * kKeysAtOnce; ++i)
      scores[i / 4] = add_products(adder, scores[i / 4], query[i % 4], keys[key + i / 4][i % 4], tap);
    float shrink = 1;
    for (Softmax& lane : lanes) shrink = lane.raise_top(*std::max_element(scores.begin(), scores.end()), kPolynomial);
    for (float& sum : sums) sum *= shrink;
    for (uint32_t first = 0; first < kKeysAtOnce; first += 16) {
      const Line weights = line_of([&](uint32_t i) {
        return lanes[i % 4].weigh(scores[first + 2 * i], scores[first + 2 * i + 1], kPolynomial);
      });
      for (uint32_t column = 0; column < kHead; ++column)
        sums[column] = add_products(adder, sums[column], weights, values[column][(key + first) / 16], tap);
    }
  }
  const float total = (lanes[0].sum + lanes[1].sum) + (lanes[2].sum + lanes[3].sum);
  for (uint32_t column = 0; column < kHead; ++column) put(out, column, sums[column] / total);
  return lanes[0].checksum + lanes[1].checksum + lanes[2].checksum + lanes[3].checksum;
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input input(problem.seed, tile);
  const Adder adder = adder_of(static_cast<int>(problem.extent), TensorPath::mma, kTensorBf16);
  const Lines queries = lines_of(input, kQ);
  const Lines keys = lines_of(input, kK);
  const Lines values = lines_of(input, kV);
  FaultTap no_fault;
  for (uint32_t query = 0; query < kTokens; ++query) {
    out[kResults + query] = attend_on_host(adder, queries[query], keys, values, no_fault, &out[query * kHead]);
  }
}

bool planted_fault_shows(uint64_t seed, uint32_t /*variant*/) {
  Dice dice(seed);
  const Input input(dice.wide(), 0);
  const Lines keys = lines_of(input, kK);
  const Lines values = lines_of(input, kV);
  const std::array<Line, 4> query = lines_of(input, kQ).front();
  const auto output = [&](FaultTap& tap) {
    std::array<Word, kHead + 1> out{};
    out[kHead] = attend_on_host(Adder(), query, keys, values, tap, out.data());
    return out;
  };
  FaultTap counter;
  const auto clean = output(counter);
  FaultTap planter{dice.below(counter.count), dice.below(32)};
  return output(planter) != clean;
}

/// A result is a weighted mean of values below 2, and a weight can round the other way in BF16, by one part in 128.
bool within_bounds(uint32_t offset, Word reference, Word actual) {
  return offset >= kResults || std::fabs(bits_as<float>(actual) - bits_as<float>(reference)) <= 0x1p-5F;
}

Shape shape(const Problem& /*problem*/) {
  constexpr uint32_t kTensorSums = 2 * kTokens * kTokens * kHead / 16;
  return {.tile_words = kResults + kTokens,
          .tiles = 5,
          .shared_bytes = 3 * kTokens * kRowWords * 4,
          .results_per_slot = kTensorSums + kTokens * kTokens};
}

const Registration registration({
    .name = "attention",
    .summary = "fused BF16 attention with a running softmax",
    .forms = {{.code = Tiled{attention, {kWarp, kThreads, kWarp}}}},
    .variants = {{"polynomial", HostModels{}}, {"ex2", SmsVote{within_bounds}}},
    .shape = shape,
    .reference = reference,
    .extent = Extent::architecture,
    .needs = {.least_architecture = 80},
    .tensor_use = TensorUse::by_mma,
    .planted_fault_shows = planted_fault_shows,
});

}  // namespace
}  // namespace gpusoak::checks::attention
