#include "capsules/capture/step_trace.h"

#include <pthread.h>

#include <utility>

#include "capsules/nvidia/driver.h"

namespace gpusoak {
namespace {

uint64_t id_of(const void* handle) { return reinterpret_cast<uint64_t>(handle); }

StreamName name_of(CUstream stream) {
  // NOLINTBEGIN(performance-no-int-to-ptr): the driver's own macros
  if (stream == CU_STREAM_LEGACY) return {};
  if (stream == CU_STREAM_PER_THREAD) return {pthread_self(), StreamName::blocking};
  // NOLINTEND(performance-no-int-to-ptr)
  unsigned flags = 0;
  GPUSOAK_DRIVER(cuStreamGetFlags, stream, &flags);
  return {id_of(stream), (flags & CU_STREAM_NON_BLOCKING) != 0 ? StreamName::non_blocking : StreamName::blocking};
}

}  // namespace

void StepTrace::enter(const DriverCall& call) {
  if (is_work(call)) {
    require_no_graph_being_built();
    add_work(read_work(call));
  } else if (call.name() == "cuGraphLaunch") {
    require_no_graph_being_built();
    add_graph(program_.graphs.launched_by(call), name_of(call.stream(call.first_two<CUgraphExec, CUstream>().second)));
  } else if (const std::optional<ByteRange> freed = freed_by(call)) {
    note({*freed, false});
  }
}

void StepTrace::leave(const DriverCall& call) {
  const auto first = [&] { return call.arguments<CUstream>(); };
  const auto second = [&] { return call.first_two<CUstream, CUstream>().second; };
  const auto stream = [&](CUstream given) { return name_of(call.stream(given)); };
  if (call.name().starts_with("cuEventRecord")) order_.record(id_of(first()), stream(second()));
  if (call.name() == "cuStreamWaitEvent") order_.wait(stream(first()), id_of(second()));
  // A function that runs on the host may let other threads go on.
  if (call.is_one_of({"cuStreamSynchronize", "cuStreamQuery", "cuLaunchHostFunc", "cuStreamAddCallback"}))
    order_.host_waits_for(stream(first()));
  if (call.is_one_of({"cuEventSynchronize", "cuEventQuery"})) order_.host_waits_for_event(id_of(first()));
  if (call.is_one_of({"cuCtxSynchronize", "cuMemFree", "cuMemFreeHost"})) order_.host_waits_for_all();
  if (call.name() == "cuMemFreeAsync") order_.free_to_pool(stream(second()));
  if (const std::optional<ByteRange> allocated = allocated_by(call)) note({*allocated, true});
  if (call.is_one_of({"cuMemAllocAsync", "cuMemAllocFromPoolAsync"}))
    order_.take_from_pool(
        stream(call.arguments<cupti::AllocationArguments>().streams[call.name() == "cuMemAllocAsync" ? 0 : 1]));
}

void StepTrace::require_no_graph_being_built() const {
  if (program_.graphs.is_one_being_built())
    throw Unrecordable("the program builds a CUDA graph during it; choose a later step with --launch");
}

uint32_t StepTrace::add(const AskedNode& node) {
  Snapshot& snapshot = snapshot_ ? *snapshot_ : snapshot_.emplace(program_, most_bytes_);
  std::ranges::copy(node.memory_events, std::back_inserter(memory_events_));
  if (const auto* allocation = std::get_if<GraphAllocation>(&node.action)) note({allocation->addresses, true});
  std::vector<ByteRange>& allocated = allocated_.emplace_back();
  for (const auto& [addresses, is_allocation] : std::exchange(memory_events_, {})) {
    const StretchSet all(stretch_of(addresses));
    if (is_allocation) allocated.push_back(addresses);
    if (!is_allocation) used_ += all - scratch_;
    if (is_allocation && !intersects(all, used_)) scratch_ += all;
  }
  snapshot.add(node);
  const std::vector<CapsuleNode>& nodes = snapshot.recording().capsule.nodes;
  if (const KernelNode* const kernel = nodes.back().kernel()) {
    for (const Pointer& pointer : kernel->pointers) used_ += StretchSet(stretch_of({pointer.address, 1})) - scratch_;
  }
  return static_cast<uint32_t>(nodes.size() - 1);
}

void StepTrace::add_work(const StreamWork& work) {
  const StreamName stream = name_of(work.stream);
  AskedNode node = work.node;
  node.after = order_.predecessors(stream);
  order_.issue(stream, add(node));
  if (work.host_waits) order_.host_waits_for(stream);
}

void StepTrace::add_graph(const ProgramGraph& graph, const StreamName& stream) {
  if (!graph.problem.empty()) throw Unrecordable(graph.problem);
  if (graph.nodes.empty()) return;
  const std::vector<uint32_t> before = order_.predecessors(stream);
  const auto first = static_cast<uint32_t>(allocated_.size());
  std::set<uint32_t> ends;
  for (AskedNode node : graph.nodes) {
    for (uint32_t& earlier : node.after) earlier += first;
    for (const uint32_t earlier : node.after) ends.erase(earlier);
    if (node.after.empty()) node.after = before;
    ends.insert(add(node));
  }
  order_.issue(stream, ends.size() == 1 ? *ends.begin() : add({.after = {ends.begin(), ends.end()}}));
}

/// Scratch memory becomes zeros. That makes the capsule smaller, and shows all that a node writes there.
Recording StepTrace::draft() {
  if (!snapshot_) throw Unrecordable("the program gave the GPU nothing to do during it");
  Recording draft = std::move(snapshot_->recording());
  Capsule& capsule = draft.capsule;
  capsule.kind = Capsule::draft;
  for (size_t node = 0; node < capsule.nodes.size(); ++node) {
    StretchSet allocated;
    for (const ByteRange& addresses : allocated_[node]) allocated += set_of(capsule.ranges_at(addresses));
    capsule.nodes[node].allocated = buffer_ranges(allocated);
  }
  StretchSet unwritten = set_of(capsule.unwritten_memory());
  for (const Stretch& addresses : scratch_) unwritten += set_of(capsule.ranges_at(range_of(addresses)));
  for (Buffer& buffer : capsule.buffers) buffer.unwritten.clear();
  for (const auto& [buffer, offset, bytes] : buffer_ranges(unwritten)) {
    capsule.buffers[buffer].unwritten.push_back({offset, bytes});
    std::memset(&draft.before[buffer][offset], 0, bytes);
  }
  return draft;
}

}  // namespace gpusoak
