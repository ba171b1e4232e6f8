#include "kernels/gemm/cublaslt.h"

#include <fmt/core.h>

#include <array>
#include <filesystem>

#include "kernels/core/build.h"
#include "kernels/core/library_search.h"

namespace gpusoak {
namespace {

namespace fs = std::filesystem;

/// Where NVIDIA's installers and packages put it, often without telling the loader.
constexpr const char* kUsualFolders[] = {
    "/usr/local/cuda/lib64",   "/usr/local/cuda-*/lib64", "/opt/cuda/lib64",
    "/usr/lib/*/libcublas/1?", "/usr/lib64/libcublas/1?", "/opt/nvidia/hpc_sdk/*/*/math_libs/lib64",
};

/// The version that this was built with comes first, since it knows every card that the build has code for.
std::array<std::string, 2> file_names() {
  if (cuda_version() < 13000) return {"libcublasLt.so.12", "libcublasLt.so.13"};
  return {"libcublasLt.so.13", "libcublasLt.so.12"};
}

Cublaslt unusable(std::string problem) { return {.library = {}, .version = {}, .problem = std::move(problem)}; }

Cublaslt examine(const SharedLibrary& library, const std::string& candidate, int driver_version) {
  auto* const get_version = library.find<size_t()>("cublasLtGetVersion");
  if (get_version == nullptr) return unusable(candidate + " is another library");

  Dl_info origin{};
  dladdr(reinterpret_cast<void*>(get_version), &origin);
  const std::string file = fs::path(origin.dli_fname).lexically_normal();
  const size_t version = get_version();
  const int major = static_cast<int>(version / 10000);
  if (major != 12 && major != 13) return unusable(fmt::format("{} is version {}", file, major));
  if (driver_version != 0 && driver_version / 1000 < major)
    return unusable(
        fmt::format("{} needs a driver for CUDA {}, and this one is for CUDA {}", file, major, driver_version / 1000));
  return {.library = library,
          .version = fmt::format("{}.{}.{} ({})", major, version / 100 % 100, version % 100, file),
          .problem = {},
          .number = version};
}

struct LeastVersion {
  size_t number;
  const char* name;
};

/// From cuBLAS's release notes.
LeastVersion least_version(const Gemm& gemm, int architecture) {
  if (gemm.scales == BlockScales::fp32_per_128 || architecture == 103 || architecture == 121) return {120900, "12.9"};
  if (architecture >= 100) return {120800, "12.8"};
  if (gemm.type == GemmType::fp8 && architecture == 89) return {120103, "12.1.3, which came with CUDA 12.1 update 1,"};
  return {120000, "12"};
}

}  // namespace

Cublaslt load_cublaslt(const std::string& path, int driver_version) {
  std::string problem = path.empty() ? "none was found" : path + " has no libcublasLt.so.12 or libcublasLt.so.13";
  for (const std::string& candidate : library_candidates(path, file_names(), kUsualFolders)) {
    const SharedLibrary library(candidate);
    if (library.loaded()) {
      Cublaslt result = examine(library, candidate, driver_version);
      if (result.library) return result;
      problem = result.problem;
    } else if (fs::path(candidate).is_absolute()) {
      problem = library.error();
    }
  }
  return unusable(problem);
}

std::string lack_of(const Cublaslt& found, const Gemm& gemm, int architecture) {
  constexpr const char* kRemedy = "install NVIDIA's libcublas package, or name a copy with --cublaslt PATH";
  if (!found.library) return fmt::format("cuBLASLt 12 or 13 ({}): {}", found.problem, kRemedy);
  const LeastVersion least = least_version(gemm, architecture);
  if (found.number >= least.number) return "";
  return fmt::format("cuBLASLt {} or later on this card, and this is {}: {}", least.name, found.version, kRemedy);
}

}  // namespace gpusoak
