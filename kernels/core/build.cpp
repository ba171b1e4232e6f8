#include "kernels/core/build.h"

#include <cuda_runtime_api.h>

#include <algorithm>

namespace gpusoak {
namespace {

/// 0 if there is none.
int latest_code_for(int architecture) {
  int latest = 0;
  for (const int code : built_architectures()) {
    if (code / 10 == architecture / 10 && code <= architecture) latest = std::max(latest, code);
  }
  return latest;
}

}  // namespace

std::string_view version() { return GPUSOAK_VERSION; }
std::string_view build_id() { return GPUSOAK_BUILD_ID; }
int cuda_version() { return CUDART_VERSION; }

std::vector<int> built_architectures() { return {GPUSOAK_ARCHITECTURES}; }
bool has_sm_90a_code() { return GPUSOAK_SM_90A != 0; }

bool has_code_for(int architecture) { return latest_code_for(architecture) > 0; }

int code_architecture(int architecture) {
  return has_code_for(architecture) ? latest_code_for(architecture) : architecture;
}

}  // namespace gpusoak
