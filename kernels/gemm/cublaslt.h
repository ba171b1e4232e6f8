// Finds and loads cuBLASLt. Versions 12 and 13 agree in every function, structure and constant that matmul.cpp uses.
#pragma once

#include <optional>
#include <string>

#include "kernels/core/shared_library.h"
#include "kernels/gemm/gemm.h"

namespace gpusoak {

struct Cublaslt {
  std::optional<SharedLibrary> library;
  std::string version;  ///< such as "13.0.2 (/usr/local/cuda/lib64/libcublasLt.so.13)"
  std::string problem;  ///< why there is no library
  size_t number = 0;    ///< 130002 for that version
};

/// `path` is the file, a folder that has it, or empty to search. `driver_version` is 12020 for a driver of CUDA 12.2,
/// which can't run cuBLASLt 13, and 0 if there is no driver.
Cublaslt load_cublaslt(const std::string& path, int driver_version);

/// What has to be installed for such a GEMM on such a card, or nothing.
std::string lack_of(const Cublaslt& found, const Gemm& gemm, int architecture);

}  // namespace gpusoak
