// The device's part of a GEMM that is computed twice: write new operands, call the library twice, compare every bit.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <bit>

#include "kernels/core/cuda.h"
#include "kernels/core/tile.cuh"
#include "kernels/gemm/matmul.h"
#include "kernels/gemm/twice.h"

namespace gpusoak {
namespace {

constexpr uint32_t kTwiceThreads = 256;

/// An FP32 number without the 13 bits that the tensor cores would ignore.
struct Tf32 {
  Tf32() = default;
  GPUSOAK_SHARED explicit Tf32(float exact) : value(bits_as<float>(bits_as<Word>(exact) & 0xffffe000)) {}
  GPUSOAK_SHARED explicit operator float() const { return value; }

  float value;
};

/// As many elements as one access moves.
template <class T>
struct alignas(16) Piece {
  static constexpr uint32_t kCount = 16 / sizeof(T);
  T elements[kCount];
};

/// Close to a standard normal distribution out to five deviations, and the same on host and device: a count of 32 coin
/// flips, smoothed by a uniform number.
template <class T>
GPUSOAK_SHARED T normal(const Input& input, uint32_t index) {
  const Word flips = input.word(index);
#ifdef __CUDA_ARCH__
  const int heads = __popc(flips);
#else
  const int heads = std::popcount(flips);
#endif
  const auto centred = static_cast<float>(((heads - 16) << 24) + (static_cast<int32_t>(flips * 0x9e3779b1U) >> 8));
  constexpr double kPerDeviation = 0x1p-24 / 2.8431203515386634;
  if constexpr (std::is_same_v<T, double>) {
    return centred * kPerDeviation;
  } else {
    return static_cast<T>(centred * static_cast<float>(kPerDeviation));
  }
}

template <class T>
GPUSOAK_SHARED double as_double(T value) {
  if constexpr (std::is_same_v<T, double>) {
    return value;
  } else {
    return static_cast<float>(value);
  }
}

/// One block per stored line.
template <class T>
__global__ void __launch_bounds__(kTwiceThreads)
    write_normal(Frame frame, uint32_t side, uint32_t lines, uint32_t depth, Piece<T>* matrix) {
  const Input input(frame.seed(), side);
  const uint32_t pieces = depth / Piece<T>::kCount;
  const uint32_t first = blockIdx.x % lines * depth;
  for (const uint32_t i : Share(threadIdx.x, pieces)) {
    Piece<T> piece;
#pragma unroll
    for (uint32_t j = 0; j < Piece<T>::kCount; ++j)
      piece.elements[j] = normal<T>(input, first + i * Piece<T>::kCount + j);
    matrix[size_t{blockIdx.x} * pieces + i] = piece;
  }
}

/// Where the second product has the first one's element.
__device__ size_t moved_index(const Gemm& gemm, uint32_t row, uint32_t column) {
  return size_t{(column + gemm.n - kMovedColumns) % gemm.n} * gemm.m + (row + gemm.m - kMovedRows) % gemm.m;
}

/// One block per column. `Bits` is an integer of an element's size.
template <class Bits>
__global__ void __launch_bounds__(kTwiceThreads)
    compare_products(Gemm gemm, const Bits* first, const Bits* second, Differences* found) {
  constexpr uint32_t kCount = Piece<Bits>::kCount;
  for (const uint32_t i : Share(threadIdx.x, gemm.m / kCount)) {
    const uint32_t index = blockIdx.x * gemm.m + i * kCount;
    const auto one = *reinterpret_cast<const Piece<Bits>*>(first + index);
    const auto other = *reinterpret_cast<const Piece<Bits>*>(second + moved_index(gemm, i * kCount, blockIdx.x));
#pragma unroll
    for (uint32_t j = 0; j < kCount; ++j) {
      if (one.elements[j] == other.elements[j]) continue;
      atomicAdd(&found->differing, 1U);
      atomicMax(&found->place, ~(index + j));
    }
  }
  if (threadIdx.x == 0) atomicAdd(&found->compared, gemm.m);
}

template <class T>
__global__ void read_difference(Gemm gemm, const T* first, const T* second, Differences* found) {
  if (found->differing == 0) return;
  const uint32_t index = ~found->place;
  found->first = as_double(first[index]);
  found->second = as_double(second[moved_index(gemm, index % gemm.m, index / gemm.m)]);
}

template <class In, class Out, class Bits>
class TwiceRoutine final : public Routine {
 public:
  TwiceRoutine(const Gemm& gemm, const Trial& trial) : gemm_(gemm), layout_(gemm), matmul_(gemm, trial.algorithm) {}

  void set_up(const Trial& trial) override { poison(trial); }

  void run(const Trial& trial) override {
    enqueue(write_normal<In>, {gemm_.m + kMovedRows, kTwiceThreads}, trial.stream, trial.frame, GemmOperand::kA,
            gemm_.m, gemm_.k, trial.workspace_at<Piece<In>>(layout_.a));
    enqueue(write_normal<In>, {gemm_.n + kMovedColumns, kTwiceThreads}, trial.stream, trial.frame, GemmOperand::kB,
            gemm_.n, gemm_.k, trial.workspace_at<Piece<In>>(layout_.b));
    matmul_.enqueue(trial.frame.workspace, {layout_.a, layout_.b, layout_.c}, trial.stream);
    matmul_.enqueue(trial.frame.workspace, {layout_.moved_a, layout_.moved_b, layout_.moved_c}, trial.stream);
  }

  std::span<Word> raw_output(const Trial& trial) const override {
    return {trial.workspace_at<Word>(layout_.c), (layout_.end - layout_.c) / sizeof(Word)};
  }

  void digest(const Trial& trial) override {
    auto* const found = reinterpret_cast<Differences*>(trial.frame.output);
    GPUSOAK_CUDA(cudaMemsetAsync(found, 0, sizeof(Differences), trial.stream));
    enqueue(compare_products<Bits>, {gemm_.n, kTwiceThreads}, trial.stream, gemm_, trial.workspace_at<Bits>(layout_.c),
            trial.workspace_at<Bits>(layout_.moved_c), found);
    enqueue(read_difference<Out>, {1, 1}, trial.stream, gemm_, trial.workspace_at<Out>(layout_.c),
            trial.workspace_at<Out>(layout_.moved_c), found);
    poison(trial);
  }

 private:
  /// Differently in each product, so that an element which neither run writes shows too.
  void poison(const Trial& trial) const {
    const uint64_t bytes = layout_.moved_c - layout_.c;
    GPUSOAK_CUDA(cudaMemsetAsync(trial.workspace_at<Word>(layout_.c), 0xff, bytes, trial.stream));
    GPUSOAK_CUDA(cudaMemsetAsync(trial.workspace_at<Word>(layout_.moved_c), 0x7f, bytes, trial.stream));
  }

  Gemm gemm_;
  TwiceLayout layout_;
  Matmul matmul_;
};

/// Calls `use` with the types of the inputs, the outputs, and the outputs' bits.
template <class Use>
auto with_types(GemmType type, Use use) {
  if (type == GemmType::bf16) return use(__nv_bfloat16(), __nv_bfloat16(), uint16_t());
  if (type == GemmType::fp16) return use(__half(), __half(), uint16_t());
  if (type == GemmType::fp8) return use(__nv_fp8_e4m3(), __nv_bfloat16(), uint16_t());
  if (type == GemmType::tf32) return use(Tf32(), float(), Word());
  if (type == GemmType::fp64) return use(double(), double(), uint64_t());
  return use(float(), float(), Word());
}

}  // namespace

double normal_element(const Gemm& gemm, uint64_t seed, GemmOperand::Side side, uint32_t line, uint32_t k) {
  return with_types(gemm.type, [&](auto in, auto /*out*/, auto /*bits*/) {
    return as_double(normal<decltype(in)>(Input(seed, side), line * gemm.k + k));
  });
}

std::unique_ptr<Routine> make_twice_routine(const Gemm& gemm, const Trial& trial) {
  return with_types(gemm.type, [&](auto in, auto out, auto bits) -> std::unique_ptr<Routine> {
    return std::make_unique<TwiceRoutine<decltype(in), decltype(out), decltype(bits)>>(gemm, trial);
  });
}

}  // namespace gpusoak
