// Gathers nodes, and reads the memory that each can reach from the device before it runs.
#pragma once

#include "capsules/capture/program_state.h"

namespace gpusoak {

/// Reading waits until the device is idle. All of it throws Unrecordable or DeviceError.
class Snapshot {
 public:
  Snapshot(const ProgramState& program, uint64_t most_bytes);

  /// A node's `after` counts within this snapshot.
  void add(const AskedNode& node);
  /// Of a single launch, once it has run.
  void read_again();
  Recording& recording() { return recording_; }

 private:
  NodeAction take(const LaunchCall& call);
  NodeAction take(const CopyNode& copy);
  NodeAction take(const FillNode& fill);
  NodeAction take(const HostUpload& upload);
  NodeAction take(const DownloadNode& download);
  NodeAction take(const GraphAllocation& allocation);
  static NodeAction take(const JoinNode& join) { return join; }

  uint32_t add_module(const LaunchCall& call);
  void add_area(const MemoryArea& area);
  void add_allocation(const ByteRange& addresses, bool is_mapped = true);
  void add_buffer(Buffer buffer, bool is_mapped);
  void follow_pointers_in(const Bytes& content);
  bool has_room(uint64_t bytes) const;
  void refuse_foreign(uint64_t address) const;

  const ProgramState& program_;
  uint64_t most_bytes_;
  CUdevice device_;
  Recording recording_;
  uint64_t bytes_ = 0;
  StretchSet allocations_;
  std::map<CUmodule, uint32_t> modules_;
  size_t buffers_followed_ = 0;
  int probes_ = 0;
};

}  // namespace gpusoak
