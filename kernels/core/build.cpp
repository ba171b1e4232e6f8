#include "kernels/core/build.h"

#include <cuda_runtime_api.h>

#include <algorithm>

namespace gpusoak {

std::string_view version() { return GPUSOAK_VERSION; }
std::string_view build_id() { return GPUSOAK_BUILD_ID; }
int cuda_version() { return CUDART_VERSION; }

std::vector<int> built_architectures() { return {GPUSOAK_ARCHITECTURES}; }
bool has_sm_90a_code() { return GPUSOAK_SM_90A != 0; }

bool has_code_for(int architecture) {
  const std::vector<int> built = built_architectures();
  return std::any_of(built.begin(), built.end(),
                     [&](int code) { return code / 10 == architecture / 10 && code <= architecture; });
}

}  // namespace gpusoak
