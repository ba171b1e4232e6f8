#include "capsules/capture/observer.h"

#include <fnmatch.h>

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <cstring>

#include "capsules/format/capsule_file.h"
#include "capsules/nvidia/call_arguments.h"
#include "kernels/core/errors.h"

namespace gpusoak {
namespace {

using cupti::first_argument;

bool is_one_of(std::string_view call, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, call) > 0;
}

bool loads_module(std::string_view call) { return call.starts_with("cuModuleLoad"); }

/// A short name such as "f" would be taken for a type.
std::string title_of(const std::string& symbol) {
  return symbol.starts_with("_Z") ? boost::core::demangle(symbol.c_str()) : symbol;
}

bool is_wanted(const std::string& description, const std::vector<std::string>& patterns) {
  const auto matches = [&](const std::string& pattern) {
    return fnmatch(("*" + pattern + "*").c_str(), description.c_str(), 0) == 0;
  };
  return patterns.empty() || std::ranges::any_of(patterns, matches);
}

bool passes_any(const LaunchCall& call, const std::set<uint64_t>& handles) {
  for (size_t offset = 0; offset + sizeof(uint64_t) <= call.parameters.size(); offset += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &call.parameters[offset], sizeof word);
    if (handles.contains(word)) return true;
  }
  return false;
}

/// The bytes for each unit of a WriteArguments' count, or nothing for any other call.
std::optional<uint64_t> unit_written_by(std::string_view call) {
  if (call.ends_with("Async")) call.remove_suffix(std::strlen("Async"));
  if (is_one_of(call, {"cuMemcpy", "cuMemcpyHtoD", "cuMemcpyDtoD", "cuMemsetD8"})) return 1;
  if (call == "cuMemsetD16") return 2;
  if (call == "cuMemsetD32") return 4;
  return std::nullopt;
}

bool may_write_anywhere(std::string_view call) {
  if (call.starts_with("cuMemcpyDtoH")) return false;
  return call.starts_with("cuMemcpy") || call.starts_with("cuMemset") || call.starts_with("cuStreamWriteValue") ||
         is_one_of(call, {"cuGraphLaunch", "cuIpcGetMemHandle", "cuStreamBatchMemOp"});
}

}  // namespace

void Observer::enter(std::string_view call, const void* arguments) {
  if (const std::optional<LaunchCall> launch = read_launch_call(call, arguments)) {
    consider(*launch);
    for (const Pointer& pointer : launch->possible_pointers()) unwritten_.write_around(pointer.address);
  }
  note_writes(call, arguments);
  if (loads_module(call)) Modules::expect_new();
  if (call == "cuModuleUnload") modules_.forget(first_argument<CUmodule>(arguments));
  if (is_one_of(call, {"cuTexObjectDestroy", "cuSurfObjectDestroy"}))
    textures_.erase(first_argument<uint64_t>(arguments));
  if (call.starts_with("cuStreamBeginCapture")) ++graphs_being_built_;
  if (call == "cuGraphLaunch" && !has_launched_graph_) {
    has_launched_graph_ = true;
    skip("the kernels of CUDA graphs", "", "graphs can't be recorded; run the program without them");
  }
}

void Observer::leave(std::string_view call, const void* arguments, bool succeeded) {
  std::optional<Recording> recording = std::exchange(recording_, std::nullopt);
  if (recording) finish(*std::move(recording), succeeded);
  const bool ends_graph = call == "cuStreamEndCapture" || (call.starts_with("cuStreamBeginCapture") && !succeeded);
  if (ends_graph) graphs_being_built_ = std::max(0, graphs_being_built_ - 1);
  if (!succeeded) return;
  if (loads_module(call)) modules_.assign_latest(*first_argument<CUmodule*>(arguments));
  if (is_one_of(call, {"cuTexObjectCreate", "cuSurfObjectCreate"}))
    textures_.insert(*first_argument<uint64_t*>(arguments));
  if (is_one_of(call, {"cuMemAlloc", "cuMemAllocAsync", "cuMemAllocFromPoolAsync"})) {
    const auto& given = *static_cast<const cupti::AllocationArguments*>(arguments);
    unwritten_.allocate(*given.address, given.bytes);
  }
}

void Observer::note_writes(std::string_view call, const void* arguments) {
  if (unwritten_.is_empty()) return;
  if (const std::optional<uint64_t> unit = unit_written_by(call)) {
    const auto& given = *static_cast<const cupti::WriteArguments*>(arguments);
    unwritten_.write(given.address, given.count * *unit);
  } else if (is_one_of(call, {"cuMemFree", "cuMemFreeAsync"})) {
    unwritten_.write_around(first_argument<uint64_t>(arguments));
  } else if (may_write_anywhere(call)) {
    unwritten_.write_anywhere();
  }
}

void Observer::consider(const LaunchCall& call) {
  Progress& progress = progress_[{call.function, call.symbol, call.launch}];
  if (progress.launches >= order_.launch) return;
  const std::string title = title_of(call.symbol);
  if (!is_wanted(title + " " + call.launch.text(), order_.patterns)) {
    progress.launches = order_.launch;
    return;
  }
  // Waiting for the device would break the graph.
  if (graphs_being_built_ > 0) {
    if (!progress.was_in_graph) skip(title, call.launch.text(), "it was launched while a CUDA graph was being built");
    progress.was_in_graph = true;
    return;
  }
  ++progress.launches;
  if (progress.launches < order_.launch) return;
  try {
    begin(call, title);
  } catch (const Unrecordable& error) {
    skip(title, call.launch.text(), error.what());
  } catch (const DeviceError& error) {
    skip(title, call.launch.text(), error.what());
  }
}

void Observer::begin(const LaunchCall& call, const std::string& title) {
  // Waiting for it would never end, if this thread is yet to launch its partner.
  if (function_name(title).starts_with("nccl")) throw Unrecordable("it runs on several GPUs");
  if (passes_any(call, textures_)) throw Unrecordable("it uses a texture or a surface");
  Recording recording = snapshot_before(call, modules_, unwritten_, order_.most_bytes);
  recording.capsule.title = title.substr(0, kLongestTitle);
  recording.capsule.program = std::string(program_invocation_short_name).substr(0, kLongestTitle);
  recording_ = std::move(recording);
}

void Observer::finish(Recording recording, bool was_launched) const {
  const Capsule& capsule = recording.capsule;
  if (!was_launched) return skip(capsule.title, capsule.launch.text(), "the driver refused the launch");
  try {
    snapshot_after(recording);
  } catch (const DeviceError& error) {
    return skip(capsule.title, capsule.launch.text(), std::string("it failed: ") + error.what());
  }
  const std::string file = write_capsule(order_.folder, recording);
  append_to_journal(order_.journal, {CaptureEvent::recorded, capsule.title, capsule.launch.text(), file});
}

void Observer::skip(const std::string& title, const std::string& launch, const std::string& why) const {
  append_to_journal(order_.journal, {CaptureEvent::skipped, title.substr(0, kLongestTitle), launch, why});
}

void Observer::give_up(const std::string& why) {
  has_given_up_ = true;
  recording_.reset();
  append_to_journal(order_.journal, {.kind = CaptureEvent::failed, .text = why});
}

}  // namespace gpusoak
