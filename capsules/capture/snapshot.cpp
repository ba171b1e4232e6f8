#include "capsules/capture/snapshot.h"

#include <algorithm>
#include <boost/uuid/uuid.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <cstring>

#include "capsules/nvidia/driver.h"

namespace gpusoak {
namespace {

/// A word in a buffer is taken for a possible pointer if it is this close to the buffer's own address.
constexpr uint64_t kPointerReach = uint64_t{1} << 40;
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

/// 0 if the driver doesn't know the address.
uint64_t attribute_of(uint64_t address, CUpointer_attribute which) {
  uint64_t value = 0;
  GPUSOAK_DRIVER_FUNCTION(cuPointerGetAttribute)(&value, which, address);
  return value;
}

std::optional<ByteRange> mapping_at(uint64_t address) {
  CUdeviceptr start = 0;
  size_t bytes = 0;
  const CUresult found = GPUSOAK_DRIVER_FUNCTION(cuMemGetAddressRange)(&start, &bytes, address);
  return found == CUDA_SUCCESS && bytes > 0 ? std::optional(ByteRange{start, bytes}) : std::nullopt;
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
  Bytes content(bytes);
  GPUSOAK_DRIVER(cuMemcpyDtoH, content.data(), address, bytes);
  return content;
}

/// Gathers the buffers of one launch.
class Collector {
 public:
  Collector(Recording& recording, uint64_t most_bytes) : recording_(recording), most_bytes_(most_bytes) {}

  void add_arguments(std::vector<Pointer> pointers) {
    std::ranges::stable_sort(pointers, {}, &Pointer::address);
    for (const Pointer& pointer : pointers) {
      refuse_foreign(pointer.address);
      const std::optional<ByteRange> allocation = allocation_at(pointer.address);
      if (!allocation) continue;
      recording_.capsule.pointers.push_back(pointer);
      if (!has_allocation_at(pointer.address)) add(*allocation, "");
    }
  }

  /// The driver doesn't know those that the compiler made for itself, and nobody can change them.
  void add_variables(CUmodule module, const ModuleCode& code) {
    for (const std::string& name : code.variables) {
      CUdeviceptr address = 0;
      size_t bytes = 0;
      const CUresult found = GPUSOAK_DRIVER_FUNCTION(cuModuleGetGlobal)(&address, &bytes, module, name.c_str());
      if (found != CUDA_SUCCESS || bytes == 0) continue;
      refuse_foreign(address);
      add({address, bytes}, name);
    }
  }

  /// Memory may hold pointers too, as for a batched GEMM. They may be stale, so they are followed only while there is
  /// room.
  void follow_stored_pointers() {
    if (buffers().empty()) return;
    const uint64_t near = buffers().front().address;
    for (size_t index = 0; index < buffers().size(); ++index) {
      for (const uint64_t address : words_near(near, recording_.before[index])) {
        if (has_allocation_at(address)) continue;
        const std::optional<ByteRange> allocation = allocation_at(address);
        if (allocation && has_room(allocation->bytes) && objection_to(address, device_).empty()) add(*allocation, "");
      }
    }
  }

 private:
  std::vector<Buffer>& buffers() const { return recording_.capsule.buffers; }
  bool has_room(uint64_t bytes) const { return bytes <= most_bytes_ - bytes_ && buffers().size() < kMostBuffers; }

  bool has_allocation_at(uint64_t address) const {
    return std::ranges::any_of(buffers(), [&](const Buffer& buffer) {
      return buffer.variable.empty() && address - buffer.address < buffer.before.bytes;
    });
  }

  void refuse_foreign(uint64_t address) const {
    if (const std::string objection = objection_to(address, device_); !objection.empty()) throw Unrecordable(objection);
  }

  void add(const ByteRange& range, const std::string& variable) {
    if (!has_room(range.bytes))
      throw Unrecordable("its memory is over the limit of " + std::to_string(most_bytes_ >> 20) +
                         " MiB, which --max-size sets");
    bytes_ += range.bytes;
    buffers().push_back({.address = range.offset, .variable = variable, .before = {range.bytes}});
    recording_.before.push_back(download(range.offset, range.bytes));
  }

  std::vector<uint64_t> words_near(uint64_t address, const Bytes& content) {
    const uint64_t lowest = address > 2 * kPointerReach ? address - kPointerReach : uint64_t{1} << 32;
    const uint64_t width = address + kPointerReach - lowest;
    std::vector<uint64_t> words;
    for (size_t offset = 0; offset + sizeof(uint64_t) <= content.size(); offset += sizeof(uint64_t)) {
      uint64_t word = 0;
      std::memcpy(&word, &content[offset], sizeof word);
      if (word - lowest >= width || probes_ == kMostProbes) continue;
      words.push_back(word);
      ++probes_;
    }
    return words;
  }

  Recording& recording_;
  uint64_t most_bytes_;
  uint64_t bytes_ = 0;
  int probes_ = 0;
  CUdevice device_ = current_device();
};

void wait_until_idle() { check_driver(GPUSOAK_DRIVER_FUNCTION(cuCtxSynchronize)(), "cuCtxSynchronize"); }

}  // namespace

Recording snapshot_before(const LaunchCall& call, Modules& modules, const Unwritten& unwritten, uint64_t most_bytes) {
  CUmodule module = nullptr;
  GPUSOAK_DRIVER(cuFuncGetModule, &module, call.function);
  const std::shared_ptr<const ModuleCode> code = modules.find(module, call.symbol);
  if (!code) throw Unrecordable("CUPTI didn't give its machine code");
  Recording recording{
      {.symbol = call.symbol, .card = describe(current_device()), .launch = call.launch, .parameters = call.parameters},
      code->bytes};

  wait_until_idle();
  Collector collector(recording, most_bytes);
  collector.add_arguments(call.possible_pointers());
  collector.add_variables(module, *code);
  collector.follow_stored_pointers();
  for (size_t index = 0; index < recording.before.size(); ++index) {
    Buffer& buffer = recording.capsule.buffers[index];
    buffer.unwritten = unwritten.within(buffer.address, recording.before[index]);
  }
  return recording;
}

void snapshot_after(Recording& recording) {
  wait_until_idle();
  for (const Buffer& buffer : recording.capsule.buffers)
    recording.after.push_back(download(buffer.address, buffer.before.bytes));
}

}  // namespace gpusoak
