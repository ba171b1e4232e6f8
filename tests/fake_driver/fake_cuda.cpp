#include "tests/fake_driver/fake_cuda.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <bit>
#include <cstring>
#include <fstream>
#include <list>
#include <map>
#include <span>

#include "capsules/nvidia/cupti_api.h"
#include "capsules/nvidia/nvtx_api.h"

// NOLINTBEGIN(readability-identifier-naming): PyTorch's names
namespace c10 {
struct Device {
  int8_t type;
  int8_t index;
};
void reportMemoryUsageToProfiler(void* /*address*/, int64_t /*bytes*/, size_t /*all*/, size_t /*reserved*/,
                                 Device /*on*/) {}
}  // namespace c10
// NOLINTEND(readability-identifier-naming)

using namespace gpusoak;

namespace fake {
namespace {

struct Allocation {
  std::span<uint8_t> bytes;
  Memory kind;
};

struct GraphNode {
  CUfunction function;
  uint32_t blocks;
  std::array<uint64_t, 2> values;
  CUgraphNode earlier;
  std::array<void*, 2> parameters = {};
};

std::map<uint64_t, Allocation> allocations;
cupti::Callback* callback = nullptr;
void* callback_data = nullptr;
uint64_t variable = 0;
std::list<GraphNode> graph;  ///< the latest
CUgraphNode latest_node = nullptr;
bool is_building_graph = false;
bool is_graph_broken = false;
std::array<nvtx::AnyFunction, 16> nvtx_functions{};

const Allocation* allocation_at(uint64_t address) {
  for (const auto& [start, allocation] : allocations) {
    if (address - start < allocation.bytes.size()) return &allocation;
  }
  return nullptr;
}

template <class Function>
Function* injected(const char* variable_name, const char* symbol) {
  const char* const file = std::getenv(variable_name);
  return file == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(dlopen(file, RTLD_NOW), symbol));
}

int give_nvtx_table(int module, nvtx::AnyFunction*** table, unsigned* count) {
  static std::array<nvtx::AnyFunction*, nvtx_functions.size()> places;
  for (size_t id = 0; id < places.size(); ++id) places[id] = &nvtx_functions[id];
  *table = places.data();
  *count = module == nvtx::kCore ? places.size() : 0;
  return 1;
}

}  // namespace

void start(const char* cubin) {
  static const nvtx::Callbacks callbacks{sizeof callbacks, give_nvtx_table};
  if (auto* const initialize =
          injected<int(nvtx::GetExportTable*)>(nvtx::kInjectionVariable, "InitializeInjectionNvtx2"))
    initialize([](uint32_t /*id*/) -> const void* { return &callbacks; });
  if (auto* const initialize = injected<int()>("CUDA_INJECTION64_PATH", "InitializeInjection")) initialize();
  std::ifstream file(cubin, std::ios::binary);
  const std::string code(std::istreambuf_iterator<char>(file), {});
  const cupti::Module module{1, code.size(), code.data()};
  const cupti::Resource resource{nullptr, nullptr, &module};
  if (callback != nullptr) callback(callback_data, cupti::kResourceDomain, cupti::kModuleLoaded, &resource);
  variable = allocate(4);
}

void call(const char* name, const void* arguments, const std::function<void()>& effect) {
  const int result = 0;
  cupti::Call details{cupti::kEnter, name, arguments, &result};
  if (callback != nullptr) callback(callback_data, cupti::kDriverDomain, 0, &details);
  effect();
  ++details.site;
  if (callback != nullptr) callback(callback_data, cupti::kDriverDomain, 0, &details);
}

uint8_t* at(uint64_t address) { return std::bit_cast<uint8_t*>(address); }

uint64_t allocate(size_t bytes, Memory kind) {
  uint64_t address = 0;
  const cupti::AllocationArguments arguments{&address, bytes, {}};
  call("cuMemAlloc_v2", &arguments, [&] {
    // A device's addresses are above 4 GiB, and the heap's may not be.
    address = std::bit_cast<uint64_t>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    allocations.emplace(address, Allocation{{at(address), bytes}, kind});
  });
  return address;
}

void report_tensor(uint64_t address, int64_t bytes) { c10::reportMemoryUsageToProfiler(at(address), bytes, 0, 0, {}); }

void upload(uint64_t address, uint64_t value, CUstream stream) {
  const cupti::WriteArguments arguments{address, std::bit_cast<uint64_t>(&value), sizeof value, stream};
  call("cuMemcpyHtoDAsync_v2_ptsz", &arguments, [&] { std::memcpy(at(address), &value, sizeof value); });
}

void launch(const char* symbol, uint32_t blocks, uint64_t first, uint64_t second, CUstream stream) {
  void* parameters[] = {&first, &second};
  const cupti::LaunchArguments arguments{reinterpret_cast<CUfunction>(const_cast<char*>(symbol)),
                                         {blocks, 1, 1},
                                         {32, 1, 1},
                                         0,
                                         stream,
                                         parameters,
                                         nullptr};
  call("cuLaunchKernel", &arguments, [&] {
    if (is_building_graph) {
      GraphNode& node = graph.emplace_back(GraphNode{arguments.function, blocks, {first, second}, latest_node});
      node.parameters = {node.values.data(), &node.values[1]};
      latest_node = reinterpret_cast<CUgraphNode>(&node);
    } else {
      ++*at(first);
    }
  });
}

CUstream stream_number(uintptr_t number) { return std::bit_cast<CUstream>(16 * number); }

CUgraphExec make_graph(const std::function<void()>& work) {
  graph.clear();
  latest_node = nullptr;
  call("cuStreamBeginCapture_v2", nullptr, [] { is_building_graph = true; });
  work();
  call("cuStreamEndCapture", nullptr, [] { is_building_graph = false; });
  auto* runnable = reinterpret_cast<CUgraphExec>(&graph);
  const cupti::TwoArguments<CUgraphExec*, CUgraph> arguments{&runnable, nullptr};
  call("cuGraphInstantiateWithFlags", &arguments);
  return runnable;
}

void launch_graph(CUgraphExec runnable) {
  const cupti::TwoArguments<CUgraphExec, CUstream> arguments{runnable, nullptr};
  call("cuGraphLaunch", &arguments);
}

bool has_broken_a_graph() { return is_graph_broken; }

void in_nvtx_range(const char* name, const std::function<void()>& work) {
  auto* const push = reinterpret_cast<int (*)(const char*)>(std::bit_cast<void*>(nvtx_functions[nvtx::kRangePushA]));
  if (push != nullptr) push(name);
  work();
  if (push != nullptr) reinterpret_cast<int (*)()>(std::bit_cast<void*>(nvtx_functions[nvtx::kRangePop]))();
}

}  // namespace fake

using namespace fake;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuStreamGetFlags(CUstream /*stream*/, unsigned* flags) {
  *flags = CU_STREAM_NON_BLOCKING;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v3(CUstream /*stream*/, CUstreamCaptureStatus* status, cuuint64_t* /*id*/,
                                   CUgraph* /*graph*/, const CUgraphNode** nodes, const CUgraphEdgeData** /*edges*/,
                                   size_t* count) {
  *status = is_building_graph ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  *nodes = &latest_node;
  *count = latest_node != nullptr ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph /*graph*/, CUgraphNode* nodes, size_t* count) {
  *count = 0;
  for (GraphNode& node : graph) {
    if (nodes != nullptr) nodes[*count] = reinterpret_cast<CUgraphNode>(&node);
    ++*count;
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode* earlier, CUgraphEdgeData* /*edges*/,
                                       size_t* count) {
  *count = reinterpret_cast<GraphNode*>(node)->earlier != nullptr ? 1 : 0;
  if (earlier != nullptr) *earlier = reinterpret_cast<GraphNode*>(node)->earlier;
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode /*node*/, CUgraphNodeType* type) {
  *type = CU_GRAPH_NODE_TYPE_KERNEL;
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* out) {
  GraphNode& kernel = *reinterpret_cast<GraphNode*>(node);
  *out = {kernel.function, kernel.blocks, 1, 1, 32, 1, 1, 0, kernel.parameters.data(), nullptr, nullptr, nullptr};
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode /*node*/, CUkernelNodeAttrID /*id*/,
                                       CUkernelNodeAttrValue* /*value*/) {
  return CUDA_SUCCESS;
}

int cuptiSubscribe(void** /*subscriber*/, cupti::Callback* given, void* data) {
  callback = given;
  callback_data = data;
  return 0;
}
int cuptiEnableDomain() { return 0; }
int cuptiEnableCallback() { return 0; }

CUresult cuCtxSynchronize() {
  call("cuCtxSynchronize", nullptr, [] { is_graph_broken |= is_building_graph; });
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

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::snprintf(name, size, "Simulated GPU");
  return CUDA_SUCCESS;
}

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
  *start = std::bit_cast<uint64_t>(found->bytes.data());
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
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
