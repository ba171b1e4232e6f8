#pragma once

#include "kernels/gemm/gemm.h"

namespace gpusoak {

/// Byte offsets into the workspace, which starts with the library's own.
struct MatmulPlaces {
  uint64_t a, b, c;
};

/// On the device, for a GEMM that has block scales.
struct ScalePlaces {
  const void* a = nullptr;
  const void* b = nullptr;
};

/// One GEMM through cuBLASLt.
class Matmul {
 public:
  /// Takes the heuristic's `algorithm`th offer, modulo their number. A product that is computed twice gets only those
  /// that sum in one sequence. Throws UnsupportedJob if there is none.
  Matmul(const Gemm& gemm, uint32_t algorithm, const ScalePlaces& scales = {});
  Matmul(const Matmul&) = delete;
  Matmul& operator=(const Matmul&) = delete;
  ~Matmul();

  void enqueue(Word* workspace, const MatmulPlaces& at, CUstream_st* stream) const;

 private:
  struct Plan;
  std::unique_ptr<Plan> plan_;
};

/// Names the library's file, or a folder that has it. An empty path means a search, as does no call at all. Call it
/// before anything else here.
void choose_cublaslt(const std::string& path);
/// What this machine lacks for such a GEMM on such a card, or nothing.
std::string missing_cublaslt(const Gemm& gemm, int architecture);
/// Such as "13.0.2 (/usr/local/cuda/lib64/libcublasLt.so.13)". The library must not be missing.
std::string cublaslt_version();

}  // namespace gpusoak
