// The few declarations of the Sanitizer API that gpusoak uses. A test checks them against sanitizer.h.
#pragma once

#include <cuda.h>

#include <cstdint>

namespace gpusoak::sanitizer {

constexpr int kSuccess = 0;
constexpr int kGlobalAccess = 3;
constexpr int kSharedAccess = 4;
constexpr int kBarrier = 6;
constexpr uint32_t kReadFlag = 1;
constexpr uint32_t kPrefetchFlag = 8;
/// An access that both reads and writes.
constexpr uint32_t kAtomicFlags = 3;

using Callback = void(void* data, int domain, uint32_t id, const void* details);
using Subscribe = int(void** subscriber, Callback* callback, void* data);
using AddPatches = int(const void* image, CUcontext context);
using PatchInstructions = int(int instructions, CUmodule module, const char* patch);
using PatchModule = int(CUmodule module);
using SetCallbackData = int(CUfunction function, const void* data);
using GetFunctionPcAndSize = int(CUmodule module, const char* function, uint64_t* pc, uint64_t* size);
using GetResultString = int(int result, const char** text);

}  // namespace gpusoak::sanitizer
