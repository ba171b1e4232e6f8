#pragma once

#include "capsules/format/capsule.h"
#include "kernels/core/bits.h"

namespace gpusoak {

/// For a simulated GPU: argument 1 is an input, and argument 2 an output of FP32 numbers in new memory.
inline Recording simulated_capsule(const std::string& flaw, const std::string& title, uint64_t bytes = 4096) {
  constexpr uint64_t kInput = 0x7f0000000000;
  constexpr uint64_t kOutput = 0x7f1000000000;
  Bytes numbers(bytes, 1);
  for (size_t i = 0; i < bytes / sizeof(float); ++i) {
    const float number = 1 + static_cast<float>(i % 1000) / 8;
    std::memcpy(&numbers[i * sizeof number], &number, sizeof number);
  }
  return {{.symbol = title,
           .title = title,
           .program = "test",
           .card = {"SIM-00000000-0000-0000-0000-000000000007", "Simulated GPU", 90, 24},
           .launch = {.grid = {96, 1, 1}, .block = {128, 1, 1}, .cooperative = flaw == "cooperative"},
           .pointers = {{1, kInput}, {2, kOutput}},
           .buffers = {{.address = kInput}, {.address = kOutput, .unwritten = {{0, bytes}}}}},
          {flaw.begin(), flaw.end()},
          {numbers, Bytes(bytes)},
          {numbers, flaw == "writes_nothing" ? Bytes(bytes) : numbers}};
}

}  // namespace gpusoak
