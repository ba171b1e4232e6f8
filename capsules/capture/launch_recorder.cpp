// Records launches one by one. The device can't be read between the kernels of a graph, so a graph that has wanted ones
// becomes a draft, from which a worker takes them later.
#include "capsules/capture/recorder.h"
#include "kernels/core/errors.h"

namespace gpusoak {
namespace {

class LaunchRecorder final : public CapsuleRecorder {
 public:
  using CapsuleRecorder::CapsuleRecorder;

  void enter(const DriverCall& call) override {
    if (is_launch_call(call)) consider(read_launch_call(call));
    if (call.name() == "cuGraphLaunch" && !program().graphs.is_one_being_built())
      consider(program().graphs.launched_by(call));
  }

  void leave(const DriverCall& /*call*/, bool succeeded) override {
    const std::unique_ptr<Snapshot> snapshot = std::move(snapshot_);
    if (!snapshot) return;
    const Capsule& capsule = snapshot->recording().capsule;
    if (!succeeded) return skip(capsule.title, capsule.shape_text(), "the driver refused the launch");
    try {
      snapshot->read_again();
    } catch (const DeviceError& error) {
      return skip(capsule.title, capsule.shape_text(), std::string("it failed: ") + error.what());
    }
    save(snapshot->recording());
  }

  bool needs_device_alone() const override { return snapshot_ != nullptr; }

 private:
  struct Progress {
    uint32_t launches_left = 0;  ///< until the one that is wanted
    bool was_put_off = false;
  };

  Progress& progress_of(const LaunchCall& call) {
    const auto [entry, is_new] = progress_.try_emplace({call.function, call.symbol, call.launch});
    if (is_new && is_wanted(call)) entry->second.launches_left = order().launch;
    return entry->second;
  }

  void skip_launch(const LaunchCall& call, const std::string& why) const {
    skip(call.title(), call.launch.text(), why);
  }

  void consider(const LaunchCall& call) {
    Progress& progress = progress_of(call);
    if (progress.launches_left == 0 || program().graphs.takes_work_of(call.stream)) return;
    if (program().graphs.is_one_being_built()) {
      if (!progress.was_put_off) skip_launch(call, "it was launched while a CUDA graph was being built");
      progress.was_put_off = true;
      return;
    }
    --progress.launches_left;
    if (progress.launches_left > 0) return;
    try {
      auto snapshot = std::make_unique<Snapshot>(program(), order().size_limit());
      snapshot->add({call});
      Capsule& capsule = snapshot->recording().capsule;
      capsule.title = capsule.kernel().title;
      snapshot_ = std::move(snapshot);
    } catch (const std::runtime_error& error) {
      skip_launch(call, error.what());
    }
  }

  void consider(ProgramGraph& graph) {
    if (graph.is_spent) return;
    graph.is_spent = true;
    if (!graph.problem.empty()) return skip("the kernels of a CUDA graph", "", graph.problem);
    std::vector<uint32_t> wanted;
    for (uint32_t node = 0; node < graph.nodes.size(); ++node) {
      const auto* const call = std::get_if<LaunchCall>(&graph.nodes[node].action);
      if (call == nullptr) continue;
      uint32_t& left = progress_of(*call).launches_left;
      if (left == 1) wanted.push_back(node);
      if (left > 0) --left;
      graph.is_spent &= left == 0;
    }
    if (!wanted.empty()) draft(graph, wanted);
  }

  /// As many of its first nodes as the wanted ones need, and as can be recorded.
  void draft(const ProgramGraph& graph, const std::vector<uint32_t>& wanted) {
    Snapshot snapshot(program(), kMostCapsuleBytes);
    Capsule& capsule = snapshot.recording().capsule;
    std::string problem;
    try {
      for (uint32_t node = 0; node <= wanted.back(); ++node) snapshot.add(graph.nodes[node]);
    } catch (const std::runtime_error& error) {
      problem = "its CUDA graph can't be recorded that far, since " + std::string(error.what());
    }
    for (const uint32_t node : wanted) {
      if (node < capsule.nodes.size()) {
        capsule.wanted.push_back(node);
      } else {
        skip_launch(std::get<LaunchCall>(graph.nodes[node].action), problem);
      }
    }
    capsule.kind = Capsule::draft;
    capsule.title = "the kernels of a CUDA graph";
    snapshot.recording().data.resize(capsule.nodes.size());
    if (!capsule.wanted.empty()) save(snapshot.recording());
  }

  std::map<std::tuple<CUfunction, std::string, RecordedLaunch>, Progress> progress_;
  std::unique_ptr<Snapshot> snapshot_;
};

}  // namespace

std::unique_ptr<CapsuleRecorder> make_launch_recorder(const CaptureOrder& order, ProgramState& program) {
  return std::make_unique<LaunchRecorder>(order, program);
}

}  // namespace gpusoak
