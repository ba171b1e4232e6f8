#include "capsules/capture/graphs.h"

#include <set>
#include <utility>

#include "capsules/nvidia/driver.h"

namespace gpusoak {
namespace {

/// Nothing if the stream isn't being captured. Otherwise, the nodes that its next work will wait for.
std::optional<std::vector<CUgraphNode>> latest_nodes_of(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUgraphNode* nodes = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  size_t count = 0;
  GPUSOAK_DRIVER_FUNCTION(cuStreamGetCaptureInfo_v3)(stream, &status, nullptr, nullptr, &nodes, &edges, &count);
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return std::nullopt;
  return std::vector(nodes, nodes + count);
}

/// An edge that lets a kernel start early counts as a full one.
std::vector<CUgraphNode> predecessors_of(CUgraphNode node) {
  size_t count = 0;
  GPUSOAK_DRIVER(cuGraphNodeGetDependencies_v2, node, nullptr, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  std::vector<CUgraphEdgeData> edges(count);
  if (count > 0) GPUSOAK_DRIVER(cuGraphNodeGetDependencies_v2, node, nodes.data(), edges.data(), &count);
  return nodes;
}

/// In the order in which they were made, as far as their edges allow, with what each waits for.
std::vector<std::pair<CUgraphNode, std::vector<CUgraphNode>>> sorted_nodes_of(CUgraph graph) {
  size_t count = 0;
  GPUSOAK_DRIVER(cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> made(count);
  if (count > 0) GPUSOAK_DRIVER(cuGraphGetNodes, graph, made.data(), &count);
  std::vector<std::pair<CUgraphNode, std::vector<CUgraphNode>>> sorted;
  std::set<CUgraphNode> placed;
  std::vector<CUgraphNode> waiting(made.rbegin(), made.rend());
  while (!waiting.empty()) {
    CUgraphNode node = waiting.back();
    const std::vector<CUgraphNode> earlier = predecessors_of(node);
    std::ranges::copy_if(earlier, std::back_inserter(waiting),
                         [&](CUgraphNode each) { return !placed.contains(each); });
    if (waiting.back() != node) continue;
    waiting.pop_back();
    if (!placed.contains(node)) sorted.emplace_back(node, earlier);
    placed.insert(node);
  }
  return sorted;
}

}  // namespace

void Graphs::enter(const DriverCall& call) {
  if (call.name().starts_with("cuStreamBeginCapture")) ++being_built_;
  if (call.name() == "cuGraphExecDestroy") graphs_.erase(call.arguments<CUgraphExec>());
}

void Graphs::leave(const DriverCall& call, bool succeeded) {
  const std::string_view name = call.name();
  if (name == "cuStreamEndCapture" || (name.starts_with("cuStreamBeginCapture") && !succeeded)) {
    being_built_ = std::max(0, being_built_ - 1);
    memory_events_.clear();
  }
  if (!succeeded) return;
  if (is_one_being_built() && is_work(call)) note_new_node(call);
  if (name.starts_with("cuGraphInstantiate")) {
    const auto& given = call.first_two<CUgraphExec*, CUgraph>();
    read(*given.first, given.second);
  } else if (name == "cuGraphExecUpdate") {
    const auto& given = call.first_two<CUgraphExec, CUgraph>();
    read(given.first, given.second);
  } else if ((name.starts_with("cuGraphExec") && name.ends_with("SetParams")) || name == "cuGraphNodeSetEnabled") {
    graphs_[call.arguments<CUgraphExec>()] = {.problem = "the program changes its graph with " + std::string(name)};
  }
}

bool Graphs::takes_work_of(CUstream stream) const { return is_one_being_built() && latest_nodes_of(stream); }

ProgramGraph& Graphs::launched_by(const DriverCall& call) {
  return graphs_.try_emplace(call.arguments<CUgraphExec>(), ProgramGraph{.problem = "its graph wasn't seen being made"})
      .first->second;
}

void Graphs::note_new_node(const DriverCall& call) try {
  const std::vector<CUgraphNode> latest = latest_nodes_of(read_work(call).stream).value_or(std::vector<CUgraphNode>());
  if (latest.size() == 1) events_before_[latest.front()] = std::exchange(memory_events_, {});
} catch (const Unrecordable&) {
  return;  // reading the graph will say so
}

void Graphs::read(CUgraphExec runnable, CUgraph graph) try {
  std::vector<AskedNode> nodes;
  append(graph, {}, nodes);
  graphs_[runnable] = {std::move(nodes)};
} catch (const std::runtime_error& error) {
  graphs_[runnable] = {.problem = error.what()};
}

// NOLINTNEXTLINE(misc-no-recursion): a graph's children are graphs.
std::vector<uint32_t> Graphs::append(CUgraph graph, const std::vector<uint32_t>& after, std::vector<AskedNode>& nodes) {
  std::map<CUgraphNode, uint32_t> places;
  std::set<uint32_t> ends;
  for (const auto& [node, earlier] : sorted_nodes_of(graph)) {
    std::vector<uint32_t> waits = earlier.empty() ? after : std::vector<uint32_t>();
    for (CUgraphNode each : earlier) waits.push_back(places.at(each));
    for (const uint32_t each : waits) ends.erase(each);
    CUgraphNodeType type{};
    GPUSOAK_DRIVER(cuGraphNodeGetType, node, &type);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
      CUgraph child = nullptr;
      GPUSOAK_DRIVER(cuGraphChildGraphNodeGetGraph, node, &child);
      waits = append(child, waits, nodes);
    }
    places[node] = static_cast<uint32_t>(nodes.size());
    ends.insert(places[node]);
    AskedNode& asked = nodes.emplace_back(read_node(node, type));
    asked.after = waits;
    if (auto events = events_before_.extract(node); !events.empty()) asked.memory_events = std::move(events.mapped());
  }
  return ends.empty() ? after : std::vector(ends.begin(), ends.end());
}

AskedNode Graphs::read_node(CUgraphNode node, CUgraphNodeType type) {
  switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return {read_kernel_node(node)};
    case CU_GRAPH_NODE_TYPE_MEMCPY: {
      CUDA_MEMCPY3D copy{};
      GPUSOAK_DRIVER(cuGraphMemcpyNodeGetParams, node, &copy);
      return read_copy(copy);
    }
    case CU_GRAPH_NODE_TYPE_MEMSET: {
      CUDA_MEMSET_NODE_PARAMS fill{};
      GPUSOAK_DRIVER(cuGraphMemsetNodeGetParams, node, &fill);
      return fill_of(fill.dst, fill.width, fill.height, fill.pitch, fill.value, fill.elementSize);
    }
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC: {
      CUDA_MEM_ALLOC_NODE_PARAMS allocation{};
      GPUSOAK_DRIVER(cuGraphMemAllocNodeGetParams, node, &allocation);
      return {GraphAllocation{{allocation.dptr, allocation.bytesize}}};
    }
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
    case CU_GRAPH_NODE_TYPE_GRAPH:
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_HOST:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return {};
    default:
      throw Unrecordable("its graph has a condition, or a node that waits for a value or a semaphore");
  }
}

}  // namespace gpusoak
