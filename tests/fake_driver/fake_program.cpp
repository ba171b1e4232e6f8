// Stands in for libcuda.so.1 and CUPTI, and has a program that uses them. Its device memory is the host's, and each of
// its kernels adds 1 to the first byte that its first argument points to.
#include <cuda.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <cstring>
#include <fstream>
#include <iostream>
#include <map>
#include <span>

#include "capsules/nvidia/call_arguments.h"
#include "capsules/nvidia/cupti_api.h"
#include "kernels/core/bits.h"

namespace {

using namespace gpusoak;

enum class Memory { device, managed, host, other_gpu };

struct Allocation {
  std::span<uint8_t> bytes;
  Memory kind;
};

std::map<uint64_t, Allocation> allocations;
cupti::Callback* callback = nullptr;
void* callback_data = nullptr;
uint64_t variable = 0;
bool is_building_graph = false;
bool is_graph_broken = false;

uint8_t* at(uint64_t address) { return bits_as<uint8_t*>(address); }

const Allocation* allocation_at(uint64_t address) {
  for (const auto& [start, allocation] : allocations) {
    if (address - start < allocation.bytes.size()) return &allocation;
  }
  return nullptr;
}

template <class Arguments, class Effect>
void call(const char* name, const Arguments& arguments, Effect effect) {
  const int result = 0;
  cupti::Call details{cupti::kEnter, name, &arguments, &result};
  if (callback != nullptr) callback(callback_data, cupti::kDriverDomain, 0, &details);
  effect();
  ++details.site;
  if (callback != nullptr) callback(callback_data, cupti::kDriverDomain, 0, &details);
}

uint64_t allocate(size_t bytes, Memory kind = Memory::device) {
  uint64_t address = 0;
  call("cuMemAlloc_v2", cupti::AllocationArguments{&address, bytes}, [&] {
    // A device's addresses are above 4 GiB, and the heap's may not be.
    address = bits_as<uint64_t>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    allocations.emplace(address, Allocation{{at(address), bytes}, kind});
  });
  return address;
}

void upload(uint64_t address, uint64_t value) {
  call("cuMemcpyHtoDAsync_v2_ptsz", cupti::WriteArguments{address, 0, sizeof value},
       [&] { std::memcpy(at(address), &value, sizeof value); });
}

void launch(const char* symbol, uint32_t blocks, uint64_t first, uint64_t second = 0) {
  void* parameters[] = {&first, &second};
  const cupti::LaunchArguments arguments{reinterpret_cast<CUfunction>(const_cast<char*>(symbol)),
                                         {blocks, 1, 1},
                                         {32, 1, 1},
                                         0,
                                         nullptr,
                                         parameters,
                                         nullptr};
  call("cuLaunchKernel", arguments, [&] { ++*at(first); });
}

void load_module(const char* path) {
  std::ifstream file(path, std::ios::binary);
  const std::string code(std::istreambuf_iterator<char>(file), {});
  const cupti::Module module{1, code.size(), code.data()};
  const cupti::Resource resource{nullptr, nullptr, &module};
  if (callback != nullptr) callback(callback_data, cupti::kResourceDomain, cupti::kModuleLoaded, &resource);
  variable = allocate(4);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

/// `cubin` is that of tests/programs/assorted.cu.
void run_program(const char* cubin) {
  if (const char* const injected = std::getenv("CUDA_INJECTION64_PATH"))
    reinterpret_cast<int (*)()>(dlsym(dlopen(injected, RTLD_NOW), "InitializeInjection"))();
  load_module(cubin);
  const char* const kernel = "_Z14with_variablesPKfPf";
  const uint64_t counter = allocate(1000);
  const uint64_t table = allocate(64);
  upload(table, allocate(300'000));
  for (const uint32_t blocks : {1, 1, 1, 2}) launch(kernel, blocks, counter + 8, table);

  launch("_Z17on_managed_memoryPf", 1, allocate(8, Memory::managed));
  launch("_Z14on_host_memoryPf", 1, allocate(8, Memory::host));
  launch("_Z16through_pointersPKPf", 1, allocate(8, Memory::other_gpu));
  launch("_Z15onto_new_memoryPKfPf", 1, allocate(3 << 20));
  uint64_t texture = 5;
  call("cuTexObjectCreate", &texture, [] {});
  launch("_Z12with_atomicsPKfPf", 1, counter, texture);
  call("cuStreamBeginCapture_v2", 0, [] { is_building_graph = true; });
  launch("_Z10in_a_graphPf", 1, counter);
  call("cuStreamEndCapture", 0, [] { is_building_graph = false; });
  std::cout << "counted " << int{*at(counter + 8)} << (is_graph_broken ? ", and the graph broke" : "") << std::endl;
}

int cuptiSubscribe(void** /*subscriber*/, cupti::Callback* given, void* data) {
  callback = given;
  callback_data = data;
  return 0;
}
int cuptiEnableDomain() { return 0; }
int cuptiEnableCallback() { return 0; }

CUresult cuCtxSynchronize() {
  call("cuCtxSynchronize", 0, [] { is_graph_broken |= is_building_graph; });
  return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char** name, CUfunction function) {
  *name = reinterpret_cast<const char*>(function);
  return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction /*function*/, size_t index, size_t* offset, size_t* size) {
  *size = 8;
  *offset = 8 * index;
  return index < 2 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuFuncLoad(CUfunction /*function*/) { return CUDA_SUCCESS; }
CUresult cuFuncGetModule(CUmodule* /*module*/, CUfunction /*function*/) { return CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice* /*device*/) { return CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* /*name*/, int /*size*/, CUdevice /*device*/) { return CUDA_SUCCESS; }
CUresult cuDeviceGetUuid(CUuuid* /*uuid*/, CUdevice /*device*/) { return CUDA_SUCCESS; }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice /*device*/) {
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) *value = 9;
  if (which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *value = 24;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule /*module*/, const char* name) {
  *address = variable;
  *bytes = 4;
  return std::string_view(name) == "factor" ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuMemGetAddressRange(CUdeviceptr* start, size_t* bytes, CUdeviceptr address) {
  const Allocation* const found = allocation_at(address);
  if (found == nullptr) return CUDA_ERROR_NOT_FOUND;
  *start = bits_as<uint64_t>(found->bytes.data());
  *bytes = found->bytes.size();
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute which, CUdeviceptr address) {
  const Allocation* const found = allocation_at(address);
  if (found == nullptr) return CUDA_ERROR_INVALID_VALUE;
  unsigned& answer = *static_cast<unsigned*>(value);
  if (which == CU_POINTER_ATTRIBUTE_IS_MANAGED) answer = found->kind == Memory::managed ? 1 : 0;
  if (which == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) answer = found->kind == Memory::other_gpu ? 1 : 0;
  if (which == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
    answer = found->kind == Memory::host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  std::memcpy(to, at(from), bytes);
  return CUDA_SUCCESS;
}
}
// NOLINTEND(readability-identifier-naming)
