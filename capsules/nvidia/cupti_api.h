// The few declarations of CUPTI that gpusoak uses, since a minimal toolkit has no cupti.h. A test checks them against
// it.
#pragma once

#include <cstdint>

#include "kernels/core/library_search.h"

namespace gpusoak::cupti {

constexpr int kSuccess = 0;
constexpr int kDriverDomain = 1;
constexpr int kResourceDomain = 3;
constexpr uint32_t kModuleLoaded = 6;
constexpr int kEnter = 0;

/// The start of CUpti_CallbackData.
struct Call {
  int site;
  const char* name;
  const void* arguments;
  const int* result;  ///< on exit
};

struct Module {
  uint32_t id;
  size_t size;
  const char* code;
};

struct Resource {
  void* context;
  void* stream;
  const Module* module;
};

struct SourceQuery {
  size_t size;
  const void* code;
  const char* function;
  size_t code_size;
  uint32_t line;
  uint64_t offset;
  char* file;
  char* folder;
};

using Callback = void(void* data, int domain, uint32_t id, const void* details);
using Subscribe = int(void** subscriber, Callback* callback, void* data);
using EnableDomain = int(uint32_t enable, void* subscriber, int domain);
using EnableCallback = int(uint32_t enable, void* subscriber, int domain, uint32_t id);
using GetSource = int(SourceQuery* query);

constexpr const char* kHowToGet =
    "install the package cuda-cupti of the CUDA toolkit, or `pip install nvidia-cuda-cupti-cu12`, and if need be name "
    "its libcupti.so with --cupti PATH";

inline std::vector<std::string> candidates(const std::string& path) {
  const std::string names[] = {"libcupti.so.13", "libcupti.so.12"};
  constexpr const char* kFolders[] = {"/usr/local/cuda*/lib64", "/usr/local/cuda*/extras/CUPTI/lib64",
                                      "/opt/cuda/lib64", "/opt/cuda/extras/CUPTI/lib64"};
  return library_candidates(path, names, kFolders);
}

}  // namespace gpusoak::cupti
