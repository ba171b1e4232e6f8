// FP64 on the tensor cores. Most cards have few such units, so this check heats none.
#include "kernels/tensor/mma.cuh"

namespace gpusoak::checks::mma_fp64 {
namespace {

struct MmaFp64 {
  using Register = uint64_t;
  using Sum = double;
  static constexpr TensorFormat kFormat = kTensorFp64;
  static constexpr TensorPath kPath = TensorPath::mma;
  /// Before Hopper, four 8 x 8 x 4 instructions make up the 16 x 8 x 8 shape.
  __device__ static void mma([[maybe_unused]] double* c, [[maybe_unused]] const uint64_t (&a)[4],
                             [[maybe_unused]] const uint64_t (&b)[2]) {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(bits_as<double>(a[0])), "d"(bits_as<double>(a[1])), "d"(bits_as<double>(a[2])),
          "d"(bits_as<double>(a[3])), "d"(bits_as<double>(b[0])), "d"(bits_as<double>(b[1])));
#elif __CUDA_ARCH__ >= 800
    for (int i = 0; i < 4; ++i) {
      asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                   : "+d"(c[i % 2 * 2]), "+d"(c[i % 2 * 2 + 1])
                   : "d"(bits_as<double>(a[i])), "d"(bits_as<double>(b[i / 2])));
    }
#endif
  }
};

const Registration registration(mma_check<MmaFp64>({
    .name = "mma_fp64",
    .summary = "FP64 tiles on the tensor cores",
    .needs = {.least_architecture = 80},
}));

}  // namespace
}  // namespace gpusoak::checks::mma_fp64
