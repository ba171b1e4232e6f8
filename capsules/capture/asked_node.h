// A launch, a copy or a fill, as the program has asked for it on a stream or in a graph.
#pragma once

#include "capsules/capture/launch_call.h"

namespace gpusoak {

/// The host's memory is read only when the copy is about to run.
struct HostUpload {
  MemoryArea to = {};
  MemoryArea from = {};
};

/// Memory that a graph has only while it runs.
struct GraphAllocation {
  ByteRange addresses = {};
};

/// From the driver, or from PyTorch's allocator.
struct MemoryEvent {
  ByteRange addresses = {};
  bool is_allocation = false;
};

struct AskedNode {
  std::variant<JoinNode, LaunchCall, CopyNode, FillNode, HostUpload, DownloadNode, GraphAllocation> action = {};
  std::vector<uint32_t> after = {};
  std::vector<MemoryEvent> memory_events = {};  ///< since the node before it was asked for
};

struct StreamWork {
  AskedNode node = {};
  CUstream stream = nullptr;
  bool host_waits = false;
};

/// Whether it gives a stream something to do, other than a graph.
bool is_work(const DriverCall& call);
/// These throw Unrecordable. The first is for such a call.
StreamWork read_work(const DriverCall& call);
AskedNode read_copy(const CUDA_MEMCPY3D& copy);
/// `count` values of `unit` bytes in each row.
AskedNode fill_of(uint64_t address, uint64_t count, uint64_t rows, uint64_t pitch, uint64_t value, uint32_t unit);

/// 0 if the driver doesn't know the address.
uint64_t attribute_of(uint64_t address, CUpointer_attribute which);

}  // namespace gpusoak
