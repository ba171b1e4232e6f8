// The instructions that more than one check uses.
#pragma once

#include "kernels/tensor/mma.cuh"

namespace gpusoak {

struct Fp32Sums {
  using Register = Word;
  using Sum = float;
  static constexpr TensorPath kPath = TensorPath::mma;
};

struct MmaFp16 : Fp32Sums {
  static constexpr TensorFormat kFormat = kTensorFp16;
  __device__ static void mma([[maybe_unused]] float* c, [[maybe_unused]] const Word (&a)[4],
                             [[maybe_unused]] const Word (&b)[2]) {
#if __CUDA_ARCH__ >= 800
    GPUSOAK_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", c, a, b);
#elif __CUDA_ARCH__ >= 750
    for (int half = 0; half < 2; ++half) {
      asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                   : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                   : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(b[half]));
    }
#endif
  }
};

struct MmaBf16 : Fp32Sums {
  static constexpr TensorFormat kFormat = kTensorBf16;
  __device__ static void mma([[maybe_unused]] float* c, [[maybe_unused]] const Word (&a)[4],
                             [[maybe_unused]] const Word (&b)[2]) {
#if __CUDA_ARCH__ >= 800
    GPUSOAK_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f", c, a, b);
#endif
  }
};

struct MmaTf32 : Fp32Sums {
  static constexpr TensorFormat kFormat = kTensorTf32;
  __device__ static void mma([[maybe_unused]] float* c, [[maybe_unused]] const Word (&a)[4],
                             [[maybe_unused]] const Word (&b)[2]) {
#if __CUDA_ARCH__ >= 800
    GPUSOAK_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f", c, a, b);
#endif
  }
};

}  // namespace gpusoak
