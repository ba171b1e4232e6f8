#pragma once

#include <algorithm>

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
  const KernelNode kernel{.symbol = title,
                          .title = title,
                          .launch = {.grid = {96, 1, 1}, .block = {128, 1, 1}, .cooperative = flaw == "cooperative"},
                          .pointers = {{1, kInput}, {2, kOutput}}};
  return {{.title = title,
           .program = "test",
           .card = {"SIM-00000000-0000-0000-0000-000000000007", "Simulated GPU", 90, 24},
           .buffers = {{.address = kInput}, {.address = kOutput, .unwritten = {{0, bytes}}}},
           .nodes = {{kernel}}},
          {{flaw.begin(), flaw.end()}},
          {numbers, Bytes(bytes)},
          {numbers, flaw == "writes_nothing" ? Bytes(bytes) : numbers}};
}

/// A node of each kind, in one buffer of 4096 bytes whose second half is scratch memory. The fourth node varies.
inline Recording simulated_draft() {
  constexpr uint64_t kStart = 0x7f0000000000;
  const auto kernel = [&](const char* name, uint64_t from, uint64_t to) {
    return KernelNode{0, name, name, {.block = {64, 1, 1}}, {1, 2}, {{1, kStart + from}, {2, kStart + to}}};
  };
  Bytes memory(4096);
  std::fill_n(memory.begin(), 2048, 7);
  return {{.kind = Capsule::draft,
           .title = "step",
           .card = {.model = "Simulated GPU"},
           .buffers = {{.address = kStart, .before = {memory.size()}, .unwritten = {{2048, 2048}}}},
           .nodes = {{UploadNode{{kStart, 4}}},
                     {FillNode{{kStart + 2048, 8, 4, 64}, 0x0102, 2}, {}, {{0, 2048, 256}}},
                     {kernel("plain", 0, 512), {0}},
                     {kernel("atomics", 512, 3072), {2}},
                     {JoinNode(), {1, 3}},
                     {CopyNode{{kStart + 2048, 256}, {kStart + 3072, 256}}, {4}},
                     {DownloadNode{{kStart + 2051, 5}}, {5}}}},
          {{'x'}},
          {memory},
          {},
          {{1, 2, 3, 4}, {}, {}, {}, {}, {}, {}}};
}

}  // namespace gpusoak
