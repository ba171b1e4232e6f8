// wgmma in each of its formats. The floating-point ones take scales for A and B, and the 16-bit ones a transpose too.
#pragma once

#include "kernels/tensor/wgmma.cuh"

namespace gpusoak {

struct WgmmaBf16 {
  using Sum = float;
  static constexpr TensorFormat kFormat = kTensorBf16;
  __device__ static void wgmma(float (&c)[kWgmmaSums], const Word (&a)[4], uint64_t b) {
    GPUSOAK_WGMMA("k16.f32.bf16.bf16", ", 1, 1, 0", "+f", c, a, b);
  }
};

struct WgmmaFp16 {
  using Sum = float;
  static constexpr TensorFormat kFormat = kTensorFp16;
  __device__ static void wgmma(float (&c)[kWgmmaSums], const Word (&a)[4], uint64_t b) {
    GPUSOAK_WGMMA("k16.f32.f16.f16", ", 1, 1, 0", "+f", c, a, b);
  }
};

struct WgmmaTf32 {
  using Sum = float;
  static constexpr TensorFormat kFormat = kTensorTf32;
  __device__ static void wgmma(float (&c)[kWgmmaSums], const Word (&a)[4], uint64_t b) {
    GPUSOAK_WGMMA("k8.f32.tf32.tf32", ", 1, 1", "+f", c, a, b);
  }
};

struct WgmmaE4m3 {
  using Sum = float;
  static constexpr TensorFormat kFormat = kTensorE4m3;
  __device__ static void wgmma(float (&c)[kWgmmaSums], const Word (&a)[4], uint64_t b) {
    GPUSOAK_WGMMA("k32.f32.e4m3.e4m3", ", 1, 1", "+f", c, a, b);
  }
};

struct WgmmaE5m2 {
  using Sum = float;
  static constexpr TensorFormat kFormat = kTensorE5m2;
  __device__ static void wgmma(float (&c)[kWgmmaSums], const Word (&a)[4], uint64_t b) {
    GPUSOAK_WGMMA("k32.f32.e5m2.e5m2", ", 1, 1", "+f", c, a, b);
  }
};

struct WgmmaInt8 {
  using Sum = int32_t;
  static constexpr TensorFormat kFormat = kTensorInt8;
  __device__ static void wgmma(int32_t (&c)[kWgmmaSums], const Word (&a)[4], uint64_t b) {
    GPUSOAK_WGMMA("k32.s32.s8.s8", "", "+r", c, a, b);
  }
};

}  // namespace gpusoak
