#include "capsules/capture/program_state.h"

#include "capsules/nvidia/driver.h"

namespace gpusoak {
namespace {

bool loads_module(const DriverCall& call) { return call.name().starts_with("cuModuleLoad"); }

void note_write(const AskedNode& node, Unwritten& unwritten) {
  const auto write = [&](const MemoryArea& area) { unwritten.write(area.address, area.extent().bytes); };
  if (const auto* copy = std::get_if<CopyNode>(&node.action)) write(copy->to);
  if (const auto* fill = std::get_if<FillNode>(&node.action)) write(fill->to);
  if (const auto* upload = std::get_if<HostUpload>(&node.action)) write(upload->to);
  if (const auto* launch = std::get_if<LaunchCall>(&node.action)) {
    for (const Pointer& pointer : launch->possible_pointers()) unwritten.write_around(pointer.address);
  }
}

void note_writes(const DriverCall& call, const Graphs& graphs, Unwritten& unwritten) try {
  if (is_work(call)) {
    const StreamWork work = read_work(call);
    if (!graphs.takes_work_of(work.stream)) note_write(work.node, unwritten);
  }
  if (call.is_one_of({"cuMemFree", "cuMemFreeAsync"})) unwritten.write_around(call.arguments<uint64_t>());
  if (call.is_one_of({"cuGraphLaunch", "cuIpcGetMemHandle"})) unwritten.write_anywhere();
} catch (const Unrecordable&) {
  unwritten.write_anywhere();
}

}  // namespace

void ProgramState::enter(const DriverCall& call) {
  if (!unwritten.is_empty()) note_writes(call, graphs, unwritten);
  graphs.enter(call);
  if (loads_module(call)) Modules::expect_new();
  if (call.name() == "cuModuleUnload") modules.forget(call.arguments<CUmodule>());
  if (call.is_one_of({"cuTexObjectDestroy", "cuSurfObjectDestroy"})) textures.erase(call.arguments<uint64_t>());
}

void ProgramState::leave(const DriverCall& call, bool succeeded) {
  graphs.leave(call, succeeded);
  if (!succeeded) return;
  if (loads_module(call)) modules.assign_latest(*call.arguments<CUmodule*>());
  if (call.is_one_of({"cuTexObjectCreate", "cuSurfObjectCreate"})) textures.insert(*call.arguments<uint64_t*>());
  if (const auto range = allocated_by(call)) unwritten.allocate(range->offset, range->bytes);
}

std::optional<ByteRange> allocated_by(const DriverCall& call) {
  if (!call.is_one_of({"cuMemAlloc", "cuMemAllocAsync", "cuMemAllocFromPoolAsync"})) return std::nullopt;
  const auto& given = call.arguments<cupti::AllocationArguments>();
  return ByteRange{*given.address, given.bytes};
}

std::optional<ByteRange> freed_by(const DriverCall& call) {
  return call.is_one_of({"cuMemFree", "cuMemFreeAsync"}) ? mapping_at(call.arguments<uint64_t>()) : std::nullopt;
}

std::optional<ByteRange> mapping_at(uint64_t address) {
  CUdeviceptr start = 0;
  size_t bytes = 0;
  const CUresult found = GPUSOAK_DRIVER_FUNCTION(cuMemGetAddressRange)(&start, &bytes, address);
  return found == CUDA_SUCCESS && bytes > 0 ? std::optional(ByteRange{start, bytes}) : std::nullopt;
}

}  // namespace gpusoak
