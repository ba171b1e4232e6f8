#include "capsules/capture/snapshot.h"

#include <algorithm>
#include <boost/uuid/uuid.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <cstring>

#include "capsules/format/capture_journal.h"
#include "capsules/nvidia/driver.h"

namespace gpusoak {
namespace {

constexpr int kMostProbes = 100'000;

CUdevice current_device() {
  CUdevice device = 0;
  GPUSOAK_DRIVER(cuCtxGetDevice, &device);
  return device;
}

RecordingCard describe(CUdevice device) {
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    GPUSOAK_DRIVER(cuDeviceGetAttribute, &value, which, device);
    return value;
  };
  char model[256] = {};
  GPUSOAK_DRIVER(cuDeviceGetName, model, sizeof model - 1, device);
  CUuuid given{};
  GPUSOAK_DRIVER(cuDeviceGetUuid, &given, device);
  boost::uuids::uuid uuid{};
  std::ranges::copy(given.bytes, uuid.begin());
  return {"GPU-" + to_string(uuid), model,
          10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
              attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          static_cast<uint32_t>(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT))};
}

/// A program can map many pieces into one reserved range, as PyTorch's expandable segments do, and a tensor then goes
/// on into the next ones.
std::optional<ByteRange> allocation_at(uint64_t address) {
  std::optional<ByteRange> whole = mapping_at(address);
  if (!whole) return std::nullopt;
  const uint64_t reserved_end = attribute_of(address, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) +
                                attribute_of(address, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
  while (whole->offset + whole->bytes < reserved_end) {
    const std::optional<ByteRange> next = mapping_at(whole->offset + whole->bytes);
    if (!next) break;
    whole->bytes += next->bytes;
  }
  return whole;
}

/// Why a capsule can't hold the memory at this address, or nothing.
std::string objection_to(uint64_t address, CUdevice device) {
  if (attribute_of(address, CU_POINTER_ATTRIBUTE_IS_MANAGED) != 0) return "it uses managed memory";
  const uint64_t type = attribute_of(address, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
  if (type == CU_MEMORYTYPE_HOST) return "it uses the host's memory";
  const bool is_elsewhere = type == CU_MEMORYTYPE_DEVICE &&
                            attribute_of(address, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) != static_cast<uint64_t>(device);
  return is_elsewhere ? "it uses the memory of several GPUs" : "";
}

Bytes download(uint64_t address, uint64_t bytes) {
  check_driver(GPUSOAK_DRIVER_FUNCTION(cuCtxSynchronize)(), "cuCtxSynchronize");
  Bytes content(bytes);
  GPUSOAK_DRIVER(cuMemcpyDtoH, content.data(), address, bytes);
  return content;
}

bool passes_any(const LaunchCall& call, const std::set<uint64_t>& handles) {
  for (size_t offset = 0; offset + sizeof(uint64_t) <= call.parameters.size(); offset += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &call.parameters[offset], sizeof word);
    if (handles.contains(word)) return true;
  }
  return false;
}

}  // namespace

Snapshot::Snapshot(const ProgramState& program, uint64_t most_bytes)
    : program_(program), most_bytes_(most_bytes), device_(current_device()) {
  recording_.capsule.program = std::string(program_invocation_short_name).substr(0, kLongestTitle);
  recording_.capsule.card = describe(device_);
}

void Snapshot::add(const AskedNode& node) {
  std::vector<CapsuleNode>& nodes = recording_.capsule.nodes;
  if (nodes.size() == kMostNodes) throw Unrecordable("it has over " + std::to_string(kMostNodes) + " nodes");
  if (current_device() != device_) throw Unrecordable("it runs on several GPUs");
  recording_.data.resize(nodes.size() + 1);
  NodeAction action = std::visit([&](const auto& asked) { return take(asked); }, node.action);
  follow_pointers_in(recording_.data.back());
  for (; buffers_followed_ < recording_.before.size(); ++buffers_followed_)
    follow_pointers_in(recording_.before[buffers_followed_]);
  nodes.push_back({std::move(action), node.after});
}

void Snapshot::read_again() {
  for (const Buffer& buffer : recording_.capsule.buffers)
    recording_.after.push_back(download(buffer.address, buffer.before.bytes));
}

NodeAction Snapshot::take(const LaunchCall& call) {
  KernelNode kernel{0, call.symbol, call.title().substr(0, kLongestTitle), call.launch, call.parameters};
  // Waiting for it would never end, if this thread is yet to launch its partner.
  if (function_name(kernel.title).starts_with("nccl")) throw Unrecordable("it runs on several GPUs");
  if (passes_any(call, program_.textures)) throw Unrecordable("it uses a texture or a surface");
  std::vector<Pointer> pointers = call.possible_pointers();
  std::ranges::stable_sort(pointers, {}, &Pointer::address);
  for (const Pointer& pointer : pointers) {
    refuse_foreign(pointer.address);
    if (const std::optional<ByteRange> allocation = allocation_at(pointer.address)) add_allocation(*allocation);
    if (contains(allocations_, pointer.address)) kernel.pointers.push_back(pointer);
  }
  kernel.module = add_module(call);
  return kernel;
}

NodeAction Snapshot::take(const CopyNode& copy) {
  add_area(copy.to);
  add_area(copy.from);
  return copy;
}

NodeAction Snapshot::take(const FillNode& fill) {
  add_area(fill.to);
  return fill;
}

NodeAction Snapshot::take(const HostUpload& upload) {
  add_area(upload.to);
  Bytes& data = recording_.data.back();
  for (uint64_t row = 0; row < upload.from.rows; ++row) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* const start = reinterpret_cast<const uint8_t*>(upload.from.address + row * upload.from.pitch);
    data.insert(data.end(), start, start + upload.from.bytes);
  }
  return UploadNode{upload.to};
}

NodeAction Snapshot::take(const DownloadNode& download) {
  add_area(download.from);
  return download;
}

NodeAction Snapshot::take(const GraphAllocation& allocation) {
  add_allocation(allocation.addresses, false);
  return JoinNode();
}

/// The driver doesn't know the variables that the compiler made for itself, and nobody can change them.
uint32_t Snapshot::add_module(const LaunchCall& call) {
  CUmodule module = nullptr;
  GPUSOAK_DRIVER(cuFuncGetModule, &module, call.function);
  if (modules_.contains(module)) return modules_.at(module);
  const std::shared_ptr<const ModuleCode> code = program_.modules.find(module, call.symbol);
  if (!code) throw Unrecordable("CUPTI didn't give its machine code");
  const auto index = static_cast<uint32_t>(recording_.code.size());
  modules_[module] = index;
  recording_.code.push_back(code->bytes);
  for (const std::string& name : code->variables) {
    CUdeviceptr address = 0;
    size_t bytes = 0;
    const CUresult found = GPUSOAK_DRIVER_FUNCTION(cuModuleGetGlobal)(&address, &bytes, module, name.c_str());
    if (found != CUDA_SUCCESS || bytes == 0) continue;
    refuse_foreign(address);
    add_buffer({address, name, index, {bytes}}, true);
  }
  return index;
}

void Snapshot::add_area(const MemoryArea& area) {
  refuse_foreign(area.address);
  const auto is_held = [&] {
    uint64_t bytes = 0;
    for (const BufferRange& range : recording_.capsule.ranges_at(area.extent())) bytes += range.bytes;
    return bytes == area.extent().bytes;
  };
  if (const auto allocation = is_held() ? std::nullopt : allocation_at(area.address)) add_allocation(*allocation);
  if (!is_held()) throw Unrecordable("it copies or fills memory that the driver doesn't know");
}

/// Memory that is freed within a step can come back as part of another allocation.
void Snapshot::add_allocation(const ByteRange& addresses, bool is_mapped) {
  for (const Stretch& part : StretchSet(stretch_of(addresses)) - allocations_) {
    add_buffer({.address = part.lower(), .before = {range_of(part).bytes}}, is_mapped);
    allocations_ += part;
  }
}

void Snapshot::add_buffer(Buffer buffer, bool is_mapped) {
  const uint64_t bytes = buffer.before.bytes;
  if (recording_.capsule.buffers.size() == kMostBuffers) throw Unrecordable("its memory is in too many parts");
  if (!has_room(bytes)) throw Unrecordable(over_size_limit(most_bytes_));
  bytes_ += bytes;
  recording_.before.push_back(is_mapped ? download(buffer.address, bytes) : Bytes(bytes));
  buffer.unwritten = program_.unwritten.within(buffer.address, recording_.before.back());
  recording_.capsule.buffers.push_back(std::move(buffer));
}

/// Memory may hold pointers too, as for a batched GEMM. They may be stale, so they are followed only while there is
/// room.
void Snapshot::follow_pointers_in(const Bytes& content) {
  if (recording_.capsule.buffers.empty()) return;
  for (const uint64_t address : words_near(recording_.capsule.buffers.front().address, content)) {
    if (contains(allocations_, address) || probes_ == kMostProbes) continue;
    ++probes_;
    const std::optional<ByteRange> allocation = allocation_at(address);
    if (allocation && has_room(allocation->bytes) && objection_to(address, device_).empty())
      add_allocation(*allocation);
  }
}

bool Snapshot::has_room(uint64_t bytes) const {
  return bytes <= most_bytes_ - bytes_ && recording_.capsule.buffers.size() < kMostBuffers;
}

void Snapshot::refuse_foreign(uint64_t address) const {
  if (const std::string objection = objection_to(address, device_); !objection.empty()) throw Unrecordable(objection);
}

}  // namespace gpusoak
