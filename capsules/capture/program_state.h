// What is known of the program from its calls so far.
#pragma once

#include <set>

#include "capsules/capture/graphs.h"
#include "capsules/capture/modules.h"
#include "capsules/capture/unwritten.h"

namespace gpusoak {

struct ProgramState {
  Modules& modules;
  Unwritten unwritten = {};
  std::set<uint64_t> textures = {};
  Graphs graphs = {};

  void enter(const DriverCall& call);
  void leave(const DriverCall& call, bool succeeded);
};

/// Of a call that has succeeded, or that is about to free memory.
std::optional<ByteRange> allocated_by(const DriverCall& call);
std::optional<ByteRange> freed_by(const DriverCall& call);
/// The mapped memory that an address lies in.
std::optional<ByteRange> mapping_at(uint64_t address);

}  // namespace gpusoak
