// What a program can do with the stand-in for libcuda.so.1, CUPTI, NVTX and PyTorch's allocator. Its device memory is
// the host's, and each of its kernels adds 1 to the first byte that its first argument points to.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>

#include "capsules/nvidia/call_arguments.h"

namespace fake {

enum class Memory { device, managed, host, other_gpu };

/// Loads the library that the environment names, and then a module. `cubin` is that of tests/programs/assorted.cu.
void start(const char* cubin);
/// Reports the call to CUPTI's subscriber, before and after its effect.
void call(
    const char* name, const void* arguments, const std::function<void()>& effect = [] {});

uint8_t* at(uint64_t address);
uint64_t allocate(size_t bytes, Memory kind = Memory::device);
/// A negative size frees it.
void report_tensor(uint64_t address, int64_t bytes);
void upload(uint64_t address, uint64_t value, CUstream stream = nullptr);
void launch(const char* symbol, uint32_t blocks, uint64_t first, uint64_t second = 0, CUstream stream = nullptr);

/// They don't block.
CUstream stream_number(uintptr_t number);
/// The launches that `work` makes, one after another.
CUgraphExec make_graph(const std::function<void()>& work);
void launch_graph(CUgraphExec graph);
bool has_broken_a_graph();

void in_nvtx_range(const char* name, const std::function<void()>& work);

}  // namespace fake
