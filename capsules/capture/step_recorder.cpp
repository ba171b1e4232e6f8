// Finds where the wanted step begins and ends, and records one step for each process.
#include <fnmatch.h>

#include "capsules/capture/recorder.h"
#include "capsules/capture/step_trace.h"

namespace gpusoak {
namespace {

class StepRecorder final : public CapsuleRecorder {
 public:
  using CapsuleRecorder::CapsuleRecorder;

  void enter(const DriverCall& call) override {
    if (is_done_) return;
    const bool is_graph = call.name() == "cuGraphLaunch";
    const bool is_launch = (is_graph || is_launch_call(call)) && !program().graphs.is_one_being_built();
    if (is_launch) ++launches_;
    const auto is_launch_number = [&](uint64_t number) {
      return kind() == StepChoice::launches && is_launch && launches_ == number;
    };
    const bool is_chosen_graph = kind() == StepChoice::graph && is_graph && has_wanted_kernel(call);
    if (is_chosen_graph || is_profiler(call, "cuProfilerStart") || is_launch_number(order().step.first_launch)) begin();
    follow([&](StepTrace& trace) { trace.enter(call); });
    if (is_graph || is_work(call)) latest_tensors_.clear();
    if (is_chosen_graph || is_profiler(call, "cuProfilerStop") || is_launch_number(order().step.last_launch)) end();
  }

  void leave(const DriverCall& call, bool succeeded) override {
    follow([&](StepTrace& trace) {
      if (succeeded) return trace.leave(call);
      if (is_work(call)) throw Unrecordable("the driver refused " + std::string(call.name()) + " during it");
    });
  }

  void note(const MemoryEvent& event) override {
    if (is_done_) return;
    if (event.is_allocation) program().unwritten.allocate(event.addresses.offset, event.addresses.bytes);
    if (program().graphs.is_one_being_built()) program().graphs.note(event);
    follow([&](StepTrace& trace) { trace.note(event); });
    if (event.is_allocation) latest_tensors_[event.addresses.offset] = event;
    if (!event.is_allocation) latest_tensors_.erase(event.addresses.offset);
  }

  void range_begins(uint64_t id, const char* name) override {
    if (trace_ || fnmatch(order().step.range_name.c_str(), name, 0) != 0) return;
    range_ = id;
    begin();
  }

  void range_ends(uint64_t id) override {
    if (id == range_) end();
  }

  void program_ends() override { end(); }

 private:
  StepChoice::Kind kind() const { return order().step.kind; }
  bool is_profiler(const DriverCall& call, const char* name) const {
    return kind() == StepChoice::profiler && call.name() == name;
  }

  bool has_wanted_kernel(const DriverCall& call) const {
    const auto is_wanted_kernel = [&](const AskedNode& node) {
      const auto* const launch = std::get_if<LaunchCall>(&node.action);
      return launch != nullptr && is_wanted(*launch);
    };
    ProgramGraph& graph = program().graphs.launched_by(call);
    if (!graph.is_spent) graph.is_spent = graph.problem.empty() && std::ranges::none_of(graph.nodes, is_wanted_kernel);
    return !graph.is_spent;
  }

  void begin() {
    if (trace_ || is_done_) return;
    ++steps_;
    if (steps_ != order().launch) return;
    StepTrace& trace = trace_.emplace(program(), order().size_limit());
    for (const auto& [address, allocation] : latest_tensors_) trace.note(allocation);
  }

  void follow(const std::function<void(StepTrace&)>& action) try {
    if (trace_) action(*trace_);
  } catch (const std::runtime_error& error) {
    skip("the step", "", error.what());
    trace_.reset();
    is_done_ = true;
  }

  void end() {
    std::optional<Recording> draft;
    follow([&](StepTrace& trace) { draft = trace.draft(); });
    if (!draft) return;
    trace_.reset();
    is_done_ = true;
    draft->capsule.title = "step";
    save(*draft);
  }

  std::optional<StepTrace> trace_;
  std::map<uint64_t, MemoryEvent> latest_tensors_;  ///< allocated since the GPU was last given work, and so unwritten
  bool is_done_ = false;
  uint32_t steps_ = 0;
  uint64_t launches_ = 0;
  uint64_t range_ = 0;
};

}  // namespace

std::unique_ptr<CapsuleRecorder> make_step_recorder(const CaptureOrder& order, ProgramState& program) {
  return std::make_unique<StepRecorder>(order, program);
}

}  // namespace gpusoak
