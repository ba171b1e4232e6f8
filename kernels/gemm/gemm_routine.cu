// The device's part of an exact GEMM: write the operands, call the library, digest and poison the product.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "kernels/core/cuda.h"
#include "kernels/core/tile.cuh"
#include "kernels/gemm/block_scaled.h"
#include "kernels/gemm/matmul.h"

namespace gpusoak {
namespace {

constexpr uint32_t kThreads = 256;

/// What holds an element of this type at any of its scales.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class Real>
__device__ Real power_of_two(int exponent) {
  if constexpr (sizeof(Real) == 8) {
    return bits_as<Real>(static_cast<uint64_t>(1023 + exponent) << 52);
  } else {
    return bits_as<Real>(static_cast<Word>(127 + exponent) << 23);
  }
}

/// One block per stored column.
template <class T>
__global__ void write_operand(GemmOperand operand, T* matrix, uint32_t rows, bool k_is_row) {
  const int column_scale = operand.scale(blockIdx.x);
  for (const uint32_t row : Share(threadIdx.x, rows)) {
    const uint32_t line = k_is_row ? blockIdx.x : row;
    const auto value = static_cast<Wide<T>>(operand.value(line, k_is_row ? row : blockIdx.x));
    const int scale = k_is_row ? column_scale : operand.scale(line);
    matrix[size_t{blockIdx.x} * rows + row] = static_cast<T>(value * power_of_two<Wide<T>>(scale));
  }
}

/// One block per line.
__global__ void write_block_scaled(BlockScaledOperand operand, uint8_t* matrix, uint8_t* scales) {
  for (const uint32_t place : Share(threadIdx.x, operand.line_bytes()))
    matrix[size_t{blockIdx.x} * operand.line_bytes() + place] = operand.byte(blockIdx.x, place);
  for (const uint32_t block : Share(threadIdx.x, operand.blocks())) operand.write_scale(blockIdx.x, block, scales);
}

template <class T>
__device__ T poison() {
  if constexpr (sizeof(T) == 4) {
    return bits_as<T>(kPoison);
  } else {
    return bits_as<T>(uint64_t{kPoison} << 32 | kPoison);
  }
}

struct Unscaled {
  int32_t whole;
  bool exact;
};

template <class T>
__device__ Unscaled unscale(T element, [[maybe_unused]] int scale) {
  if constexpr (std::is_integral_v<T>) {
    return {element, true};
  } else {
    const auto whole = static_cast<int32_t>(element * power_of_two<T>(-scale));  // saturates on the device
    return {whole, static_cast<T>(whole) * power_of_two<T>(scale) == element};
  }
}

/// One block per patch. A negative zero counts as zero: which one an exact cancellation gives is not specified.
template <class T>
__global__ void __launch_bounds__(kThreads) digest_product(Gemm gemm, uint64_t seed, T* product, Word* out) {
  constexpr uint32_t kColumnsAtOnce = kThreads / kGemmPatch;
  constexpr uint32_t kLoads = 16;
  __shared__ Word totals[2];
  __shared__ Word column_weights[kGemmPatch];
  __shared__ int column_scales[kGemmPatch];
  const uint32_t first_column = blockIdx.y * kGemmPatch;
  if (threadIdx.x < 2) totals[threadIdx.x] = 0;
  if (threadIdx.x < kGemmPatch) {
    const GemmOperand columns(gemm, seed, GemmOperand::kB);
    column_weights[threadIdx.x] = columns.weight(first_column + threadIdx.x);
    column_scales[threadIdx.x] = columns.scale(first_column + threadIdx.x);
  }
  __syncthreads();

  const uint32_t row = blockIdx.x * kGemmPatch + threadIdx.x % kGemmPatch;
  const GemmOperand rows(gemm, seed, GemmOperand::kA);
  const int row_scale = rows.scale(row);
  Word sum = 0;
  Word not_integers = 0;
  for (uint32_t start = threadIdx.x / kGemmPatch; start < kGemmPatch && row < gemm.m;
       start += kLoads * kColumnsAtOnce) {
    T* const first = product + size_t{first_column + start} * gemm.m + row;
    const auto exists = [&](uint32_t i) { return first_column + start + i * kColumnsAtOnce < gemm.n; };
    T values[kLoads];
#pragma unroll
    for (uint32_t i = 0; i < kLoads; ++i) values[i] = exists(i) ? first[size_t{i} * kColumnsAtOnce * gemm.m] : T{0};
#pragma unroll
    for (uint32_t i = 0; i < kLoads; ++i) {
      const auto [whole, exact] = unscale(values[i], row_scale + column_scales[start + i * kColumnsAtOnce]);
      not_integers += exact ? 0 : 1;
      sum += static_cast<Word>(whole) * column_weights[start + i * kColumnsAtOnce];
      if (exists(i)) first[size_t{i} * kColumnsAtOnce * gemm.m] = poison<T>();
    }
  }
  atomicAdd(&totals[0], sum * rows.weight(row));
  atomicAdd(&totals[1], not_integers);
  __syncthreads();
  if (threadIdx.x < 2) out[2 * (blockIdx.y * gridDim.x + blockIdx.x) + threadIdx.x] = totals[threadIdx.x];
}

/// With block scales, the inputs are plain bytes.
template <class In, class Out>
class GemmRoutine final : public Routine {
 public:
  GemmRoutine(const Gemm& gemm, const Trial& trial)
      : gemm_(gemm),
        layout_(gemm),
        matmul_(gemm, trial.algorithm,
                {trial.workspace_at<Word>(layout_.a_scales), trial.workspace_at<Word>(layout_.b_scales)}) {}

  void set_up(const Trial& trial) override {
    write(trial, GemmOperand::kA, trial.workspace_at<In>(layout_.a), gemm_.m, gemm_.transpose_a);
    write(trial, GemmOperand::kB, trial.workspace_at<In>(layout_.b), gemm_.n, !gemm_.transpose_b);
    GPUSOAK_CUDA(cudaMemsetAsync(trial.workspace_at<Out>(layout_.c), 0x7f, layout_.end - layout_.c, trial.stream));
  }

  void run(const Trial& trial) override {
    matmul_.enqueue(trial.frame.workspace, {layout_.a, layout_.b, layout_.c}, trial.stream);
  }

  std::span<Word> raw_output(const Trial& trial) const override {
    return {trial.workspace_at<Word>(layout_.c), (layout_.end - layout_.c) / sizeof(Word)};
  }

  void digest(const Trial& trial) override {
    const dim3 patches((gemm_.m + kGemmPatch - 1) / kGemmPatch, (gemm_.n + kGemmPatch - 1) / kGemmPatch);
    enqueue(digest_product<Out>, {patches, kThreads}, trial.stream, gemm_, trial.problem.seed,
            trial.workspace_at<Out>(layout_.c), trial.frame.output);
  }

 private:
  void write(const Trial& trial, GemmOperand::Side side, In* matrix, uint32_t lines, bool k_is_row) const {
    if constexpr (std::is_same_v<In, uint8_t>) {
      enqueue(write_block_scaled, {lines, kThreads}, trial.stream, BlockScaledOperand(gemm_, trial.problem.seed, side),
              matrix, trial.workspace_at<uint8_t>(side == GemmOperand::kA ? layout_.a_scales : layout_.b_scales));
    } else {
      enqueue(write_operand<In>, {k_is_row ? lines : gemm_.k, kThreads}, trial.stream,
              GemmOperand(gemm_, trial.problem.seed, side), matrix, k_is_row ? gemm_.k : lines, k_is_row);
    }
  }

  Gemm gemm_;
  GemmLayout layout_;
  Matmul matmul_;
};

}  // namespace

std::unique_ptr<Routine> make_gemm_routine(const Gemm& gemm, const Trial& trial) {
  if (gemm.scales != BlockScales::none) return std::make_unique<GemmRoutine<uint8_t, float>>(gemm, trial);
  switch (gemm.type) {
    case GemmType::bf16:
      return std::make_unique<GemmRoutine<__nv_bfloat16, float>>(gemm, trial);
    case GemmType::fp16:
      return std::make_unique<GemmRoutine<__half, float>>(gemm, trial);
    case GemmType::fp64:
      return std::make_unique<GemmRoutine<double, double>>(gemm, trial);
    case GemmType::int8:
      return std::make_unique<GemmRoutine<int8_t, int32_t>>(gemm, trial);
    case GemmType::fp8:
      return std::make_unique<GemmRoutine<__nv_fp8_e4m3, float>>(gemm, trial);
    default:
      return std::make_unique<GemmRoutine<float, float>>(gemm, trial);
  }
}

}  // namespace gpusoak
