// What a tool needs of NVTX to hear of a program's ranges. Each library that uses NVTX loads the tool that
// NVTX_INJECTION64_PATH names, and lets it fill in tables of functions. A test checks these against NVTX's header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gpusoak::nvtx {

constexpr const char* kInjectionVariable = "NVTX_INJECTION64_PATH";
constexpr uint32_t kCallbackTable = 1;

constexpr int kCore = 1;
constexpr int kRangeStartEx = 4;
constexpr int kRangeStartA = 5;
constexpr int kRangeEnd = 7;
constexpr int kRangePushEx = 8;
constexpr int kRangePushA = 9;
constexpr int kRangePushW = 10;
constexpr int kRangePop = 11;

constexpr int kDomains = 5;
constexpr int kDomainRangeStartEx = 2;
constexpr int kDomainRangeEnd = 3;
constexpr int kDomainRangePushEx = 4;
constexpr int kDomainRangePop = 5;
constexpr int kDomainRegisterStringA = 10;
constexpr int kDomainCreateA = 12;

constexpr int32_t kAsciiMessage = 1;
constexpr int32_t kRegisteredMessage = 3;

struct Attributes {
  uint32_t unread[8];
  int32_t message_type;
  const char* message;
};

using AnyFunction = void (*)();

struct Callbacks {
  size_t size;
  int (*get_table)(int module, AnyFunction*** table, unsigned* count);
};

using GetExportTable = const void*(uint32_t id);

}  // namespace gpusoak::nvtx
