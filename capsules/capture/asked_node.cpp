#include "capsules/capture/asked_node.h"

#include "capsules/nvidia/driver.h"

namespace gpusoak {
namespace {

uint64_t memory_type_of(uint64_t address) { return attribute_of(address, CU_POINTER_ATTRIBUTE_MEMORY_TYPE); }

AskedNode copy_between(const MemoryArea& to, const MemoryArea& from) {
  const bool writes_device = memory_type_of(to.address) == CU_MEMORYTYPE_DEVICE;
  const bool reads_device = memory_type_of(from.address) == CU_MEMORYTYPE_DEVICE;
  if (to.bytes == 0 || to.rows == 0 || (!writes_device && !reads_device)) return {};
  if (!writes_device) return {DownloadNode{from}};
  return reads_device ? AskedNode{CopyNode{to, from}} : AskedNode{HostUpload{to, from}};
}

/// Of a CUDA_MEMCPY2D, or a CUDA_MEMCPY3D with one layer.
AskedNode copy_of_rows(const auto& copy) {
  const auto area = [&](CUmemorytype type, const void* host, uint64_t device, size_t x, size_t y, size_t pitch) {
    if (type == CU_MEMORYTYPE_ARRAY) throw Unrecordable("it copies to or from a CUDA array");
    const uint64_t start = type == CU_MEMORYTYPE_HOST ? reinterpret_cast<uint64_t>(host) : device;
    return MemoryArea{start + y * pitch + x, copy.WidthInBytes, copy.Height,
                      copy.Height > 1 ? pitch : copy.WidthInBytes};
  };
  return copy_between(
      area(copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstXInBytes, copy.dstY, copy.dstPitch),
      area(copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcXInBytes, copy.srcY, copy.srcPitch));
}

StreamWork read_transfer(const DriverCall& call) {
  std::string_view name = call.name();
  const bool is_async = name.ends_with("Async");
  if (is_async) name.remove_suffix(std::strlen("Async"));
  const auto work = [&](const AskedNode& node, const CUstream& stream) {
    const bool involves_host =
        std::holds_alternative<HostUpload>(node.action) || std::holds_alternative<DownloadNode>(node.action);
    return StreamWork{node, call.stream(is_async ? stream : nullptr), involves_host && !is_async};
  };
  const uint32_t unit = name.ends_with("32") ? 4 : name.ends_with("16") ? 2 : 1;
  if (name.starts_with("cuMemsetD2D")) {
    const auto& given = call.arguments<cupti::RowFillArguments>();
    return work(fill_of(given.address, given.count, given.rows, given.pitch, given.value, unit), given.stream);
  }
  if (name.starts_with("cuMemcpy2D")) {
    const auto& given = call.first_two<const CUDA_MEMCPY2D*, CUstream>();
    return work(copy_of_rows(*given.first), given.second);
  }
  if (name == "cuMemcpy3D") {
    const auto& given = call.first_two<const CUDA_MEMCPY3D*, CUstream>();
    return work(read_copy(*given.first), given.second);
  }
  const auto& given = call.arguments<cupti::WriteArguments>();
  if (name.starts_with("cuMemset"))
    return work(fill_of(given.address, given.count, 1, 0, given.source_or_value, unit), given.stream);
  if (name != "cuMemcpy" && name != "cuMemcpyHtoD" && name != "cuMemcpyDtoH" && name != "cuMemcpyDtoD")
    throw Unrecordable("it calls " + std::string(call.name()));
  StreamWork copy =
      work(copy_between({given.address, given.count}, {given.source_or_value, given.count}), given.stream);
  // A copy into pageable memory returns only when it is done.
  copy.host_waits |= memory_type_of(given.address) == 0;
  return copy;
}

}  // namespace

uint64_t attribute_of(uint64_t address, CUpointer_attribute which) {
  uint64_t value = 0;
  GPUSOAK_DRIVER_FUNCTION(cuPointerGetAttribute)(&value, which, address);
  return value;
}

AskedNode fill_of(uint64_t address, uint64_t count, uint64_t rows, uint64_t pitch, uint64_t value, uint32_t unit) {
  if (count == 0 || rows == 0) return {};
  // The bytes above a small value are padding.
  const auto pattern = static_cast<uint32_t>(value & ((uint64_t{1} << 8 * unit) - 1));
  return {FillNode{{address, count * unit, rows, rows > 1 ? pitch : count * unit}, pattern, unit}};
}

bool is_work(const DriverCall& call) {
  const auto begins_name = [&](std::string_view start) { return call.name().starts_with(start); };
  return is_launch_call(call) ||
         std::ranges::any_of(
             std::array{"cuMemcpy", "cuMemset", "cuStreamWriteValue", "cuStreamWaitValue", "cuStreamBatchMemOp",
                        "cuCtxRecordEvent", "cuCtxWaitEvent", "cuWaitExternalSemaphores"},
             begins_name);
}

StreamWork read_work(const DriverCall& call) {
  if (!is_launch_call(call)) return read_transfer(call);
  const LaunchCall launch = read_launch_call(call);
  return {{launch}, launch.stream};
}

AskedNode read_copy(const CUDA_MEMCPY3D& copy) {
  if (copy.Depth > 1 || copy.srcZ > 0 || copy.dstZ > 0) throw Unrecordable("it has a copy in three dimensions");
  return copy_of_rows(copy);
}

}  // namespace gpusoak
