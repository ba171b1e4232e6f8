// gpusoak's own declarations of CUPTI and the Sanitizer API, against NVIDIA's headers. Whatever differs fails to
// compile.
#include <gtest/gtest.h>

#include "capsules/format/chunks.h"
#include "capsules/nvidia/call_arguments.h"
#include "capsules/nvidia/nvtx_api.h"
#include "capsules/nvidia/sanitizer_api.h"
#include "capsules/nvidia/source_lines.h"

#if __has_include(<cupti_pcsampling.h>) && __has_include(<sanitizer_patching.h>)
#include <cupti.h>
#include <cupti_pcsampling.h>
#include <sanitizer_patching.h>
#define GPUSOAK_HAS_TOOL_HEADERS
#endif

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

namespace gpusoak {
namespace {

TEST(ToolsApi, MatchesTheRealHeaders) {
#ifndef GPUSOAK_HAS_TOOL_HEADERS
  GTEST_SKIP() << "needs the headers of CUPTI and the Sanitizer API";
#else
#define GPUSOAK_SAME_PLACE(Ours, ours, Theirs, theirs) \
  static_assert(offsetof(cupti::Ours, ours) == offsetof(Theirs, theirs))
  static_assert(cupti::kSuccess == CUPTI_SUCCESS && cupti::kDriverDomain == CUPTI_CB_DOMAIN_DRIVER_API &&
                cupti::kResourceDomain == CUPTI_CB_DOMAIN_RESOURCE &&
                cupti::kModuleLoaded == CUPTI_CBID_RESOURCE_MODULE_LOADED && cupti::kEnter == CUPTI_API_ENTER);
  GPUSOAK_SAME_PLACE(Call, name, CUpti_CallbackData, functionName);
  GPUSOAK_SAME_PLACE(Call, arguments, CUpti_CallbackData, functionParams);
  GPUSOAK_SAME_PLACE(Call, result, CUpti_CallbackData, functionReturnValue);
  GPUSOAK_SAME_PLACE(Resource, module, CUpti_ResourceData, resourceDescriptor);
  GPUSOAK_SAME_PLACE(Module, size, CUpti_ModuleResourceData, cubinSize);
  GPUSOAK_SAME_PLACE(Module, code, CUpti_ModuleResourceData, pCubin);
  static_assert(sizeof(cupti::SourceQuery) == CUpti_GetSassToSourceCorrelationParamsSize);

  GPUSOAK_SAME_PLACE(LaunchArguments, block, cuLaunchKernel_params, blockDimX);
  GPUSOAK_SAME_PLACE(LaunchArguments, shared_bytes, cuLaunchKernel_params, sharedMemBytes);
  GPUSOAK_SAME_PLACE(LaunchArguments, options, cuLaunchKernel_params, extra);
  GPUSOAK_SAME_PLACE(LaunchArguments, parameters, cuLaunchCooperativeKernel_params, kernelParams);
  GPUSOAK_SAME_PLACE(LaunchExArguments, function, cuLaunchKernelEx_params, f);
  GPUSOAK_SAME_PLACE(LaunchExArguments, options, cuLaunchKernelEx_params, extra);
  GPUSOAK_SAME_PLACE(AllocationArguments, bytes, cuMemAlloc_v2_params, bytesize);
  GPUSOAK_SAME_PLACE(AllocationArguments, bytes, cuMemAllocFromPoolAsync_ptsz_params, bytesize);
  GPUSOAK_SAME_PLACE(WriteArguments, count, cuMemcpyHtoDAsync_v2_ptsz_params, ByteCount);
  GPUSOAK_SAME_PLACE(WriteArguments, count, cuMemsetD8Async_ptsz_params, N);
  GPUSOAK_SAME_PLACE(WriteArguments, stream, cuMemsetD8Async_ptsz_params, hStream);
  GPUSOAK_SAME_PLACE(WriteArguments, stream, cuMemcpyDtoHAsync_v2_params, hStream);
  GPUSOAK_SAME_PLACE(RowFillArguments, rows, cuMemsetD2D8Async_params, Height);
  GPUSOAK_SAME_PLACE(RowFillArguments, stream, cuMemsetD2D32Async_params, hStream);
  GPUSOAK_SAME_PLACE(AllocationArguments, streams, cuMemAllocAsync_params, hStream);
  GPUSOAK_SAME_PLACE(AllocationArguments, streams, cuMemAllocFromPoolAsync_params, pool);

  static_assert(sanitizer::kSuccess == SANITIZER_SUCCESS && sanitizer::kSuccess == SANITIZER_PATCH_SUCCESS &&
                sanitizer::kGlobalAccess == SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS &&
                sanitizer::kSharedAccess == SANITIZER_INSTRUCTION_SHARED_MEMORY_ACCESS &&
                sanitizer::kBarrier == SANITIZER_INSTRUCTION_BARRIER &&
                sanitizer::kAtomicFlags == (SANITIZER_MEMORY_DEVICE_FLAG_READ | SANITIZER_MEMORY_DEVICE_FLAG_WRITE));
#endif
}

#if __has_include(<nvtx3/nvToolsExt.h>)
static_assert(offsetof(nvtx::Attributes, message_type) == offsetof(nvtxEventAttributes_t, messageType) &&
              offsetof(nvtx::Attributes, message) == offsetof(nvtxEventAttributes_t, message) &&
              sizeof(nvtx::Callbacks) == sizeof(NvtxExportTableCallbacks));
static_assert(std::array<int, 18>{nvtx::kCallbackTable, nvtx::kCore, nvtx::kRangeStartEx, nvtx::kRangeStartA,
                                  nvtx::kRangeEnd, nvtx::kRangePushEx, nvtx::kRangePushA, nvtx::kRangePushW,
                                  nvtx::kRangePop, nvtx::kDomains, nvtx::kDomainRangeStartEx, nvtx::kDomainRangeEnd,
                                  nvtx::kDomainRangePushEx, nvtx::kDomainRangePop, nvtx::kDomainRegisterStringA,
                                  nvtx::kDomainCreateA, nvtx::kAsciiMessage, nvtx::kRegisteredMessage} ==
              std::array<int, 18>{
                  NVTX_ETID_CALLBACKS, NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeStartEx, NVTX_CBID_CORE_RangeStartA,
                  NVTX_CBID_CORE_RangeEnd, NVTX_CBID_CORE_RangePushEx, NVTX_CBID_CORE_RangePushA,
                  NVTX_CBID_CORE_RangePushW, NVTX_CBID_CORE_RangePop, NVTX_CB_MODULE_CORE2,
                  NVTX_CBID_CORE2_DomainRangeStartEx, NVTX_CBID_CORE2_DomainRangeEnd, NVTX_CBID_CORE2_DomainRangePushEx,
                  NVTX_CBID_CORE2_DomainRangePop, NVTX_CBID_CORE2_DomainRegisterStringA, NVTX_CBID_CORE2_DomainCreateA,
                  NVTX_MESSAGE_TYPE_ASCII, NVTX_MESSAGE_TYPE_REGISTERED});
#endif

TEST(ToolsApi, TheRealCuptiGivesSourceLines) {
  if (!std::filesystem::exists(CUPTI_FOLDER)) GTEST_SKIP() << "needs CUPTI";
  const Bytes code = read_bounded_file(ASSORTED_CUBIN, 1 << 20);
  const uint32_t offsets[] = {0, 0x40};
  const auto lines = source_lines(code, "_Z10in_a_graphPf", offsets, CUPTI_FOLDER);
  ASSERT_EQ(lines.size(), 2);
  EXPECT_TRUE(lines.at(0).starts_with("assorted.cu:")) << lines.at(0);
  EXPECT_TRUE(source_lines(code, "another", offsets, CUPTI_FOLDER).empty());
}

}  // namespace
}  // namespace gpusoak
