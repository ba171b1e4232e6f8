// What this binary was built from, and for.
#pragma once

#include <string_view>
#include <vector>

namespace gpusoak {

std::string_view version();
/// A hash of the kernels' sources.
std::string_view build_id();
/// 13000 for CUDA 13.0.
int cuda_version();
/// Those with machine code in the binary; 90 is compute capability 9.0.
std::vector<int> built_architectures();
/// Machine code also runs on later cards of the same major version.
bool has_code_for(int architecture);
/// Of the machine code that such a card runs, or the card's own if there is none.
int code_architecture(int architecture);
/// Whether the code for Hopper is sm_90a. Plain sm_90 has no wgmma.
bool has_sm_90a_code();

}  // namespace gpusoak
