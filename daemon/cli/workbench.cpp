#include "daemon/cli/workbench.h"

#include "daemon/supervisor/monitor_keeper.h"
#include "daemon/supervisor/worker_process.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

FoundGpu choose_gpu(const Config& config, const Inventory& inventory, const std::string& preferred_uuid) {
  if (inventory.problem) throw Refusal(ExitCode::inconclusive, inventory.problem->text);
  if (config.gpus.size() > 1) throw UsageError("this command runs on one GPU; name just one with --gpus");
  std::vector<GpuIdentity> known;
  known.reserve(inventory.gpus.size());
  for (const FoundGpu& found : inventory.gpus) known.push_back(found.identity);
  check_gpu_names(config.gpus, known);
  for (const Injection& injection : config.injections) {
    if (!injection.gpu.empty()) check_gpu_names({&injection.gpu, 1}, known);
  }
  return *std::ranges::min_element(inventory.gpus, {}, [&](const FoundGpu& found) {
    return std::tuple(!names_gpu(config.gpus, found.identity), found.is_hidden(),
                      found.identity.uuid != preferred_uuid);
  });
}

bool is_of_capsule(const Order& order) {
  const auto* const experiment = std::get_if<Experiment>(&order);
  return experiment == nullptr || experiment->capsule;
}

bool is_last_word(const Message& message) {
  return std::holds_alternative<Sweep>(message) || std::holds_alternative<Replay>(message) ||
         std::holds_alternative<Selftest>(message) || std::holds_alternative<CapsuleSweep>(message) ||
         std::holds_alternative<CapsulesMade>(message) || std::holds_alternative<CapsuleSkipped>(message) ||
         std::holds_alternative<Fatal>(message);
}

/// Why a worker can't be expected to answer any more.
std::optional<std::string> failure_of(WorkerProcess& worker, double seconds) {
  if (const std::optional<int> status = worker.ended()) return "its worker " + ending_text(*status);
  const WorkerProcess::Trouble trouble = worker.advance(seconds);
  if (trouble == WorkerProcess::Trouble::none) return std::nullopt;
  return trouble == WorkerProcess::Trouble::hung ? "it hung" : "its driver stopped answering";
}

}  // namespace

Lookout::Lookout(const Config& config)
    : monitor_(process_spawner(loop_)(ChildKind::monitor, [this](const Message& message) {
        if (const auto* inventory = std::get_if<Inventory>(&message)) inventory_ = *inventory;
        if (const auto* census = std::get_if<Census>(&message)) census_ = *census;
        has_inventory_ = true;
      })) {
  monitor_->send(config.watch());
  wait_for([this] { return has_inventory_; });
}

void Lookout::wait_for(const std::function<bool()>& has_answered) {
  double waited = 0;
  const bool signalled = loop_.run(5ms, [&](double seconds) {
    waited += seconds;
    return !has_answered() && !monitor_->ended() && waited < kMonitorDeadline;
  });
  if (!has_answered()) throw Refusal(ExitCode::inconclusive, signalled ? "interrupted" : "NVML isn't answering");
}

Workbench::Workbench(const Config& config, const std::string& preferred_uuid)
    : config_(config),
      lookout_(config),
      gpu_(choose_gpu(config, lookout_.inventory(), preferred_uuid)),
      seed_(config.seed.value_or(random_number())) {
  if (gpu_.obstacle) refuse(gpu_.obstacle->text);
  for (const Injection& injection : injections_for(config, gpu())) {
    if (injection.fault.kind == FaultKind::hang)
      throw UsageError("--inject fault=hang is for serve and burn-in, which restart workers");
  }
  lookout_.wait_for([this] { return lookout_.census().gpus.contains(gpu().uuid); });
  if (const auto why = rival(0)) refuse(*why);
}

void Workbench::refuse(const std::string& why) const {
  throw Refusal(ExitCode::inconclusive, fmt::format("GPU {}: {}", gpu().index, why));
}

std::optional<std::string> Workbench::rival(uint32_t own) const {
  const auto found = lookout_.census().gpus.find(gpu().uuid);
  if (found == lookout_.census().gpus.end()) return "it has vanished";
  if (!found->second.error.empty()) return "gpusoak can't find out whether a job is using it: " + found->second.error;
  if (found->second.count <= own) return std::nullopt;
  return "another process is using it; if that is the daemon, run gpusoak pause first";
}

Message Workbench::answer_to(const Order& order, const MemoryRequest& memory_for_checks) {
  const Assignment assignment{
      .order = order,
      .uuid = gpu().uuid,
      .simulated = gpu_.simulated,
      .plan_seed = seed_,
      .memory = config_.memory.value_or(is_of_capsule(order) ? MemoryRequest{.share = 0.9} : memory_for_checks),
      .allow_faults = config_.allow_faults,
      .injections = injections_for(config_, gpu()),
      .hang_seconds = config_.hang_timeout,
      .mps = config_.mps,
      .cublaslt = config_.cublaslt};
  for (uint32_t attempt = 1;; ++attempt) {
    Message answer = carry_out(assignment);
    const auto* skipped = std::get_if<CapsuleSkipped>(&answer);
    if (skipped == nullptr) return answer;
    if (skipped->kind != CapsuleSkipped::address_taken || attempt == kAddressAttempts) throw CapsuleNotRun(*skipped);
  }
}

Message Workbench::carry_out(const Assignment& assignment) {
  std::optional<Message> answer;
  WorkerProcess worker(process_spawner(lookout_.loop()), assignment, [&](const Message& message) {
    if (const auto* note = std::get_if<Note>(&message)) log::warning("{}", note->text);
    if (const auto* dismissal = std::get_if<Dismissal>(&message))
      log::warning("{}; that batch doesn't count", dismissal->text);
    if (is_last_word(message)) answer = message;
  });
  std::optional<std::string> busy;
  std::optional<std::string> failure;
  const bool signalled = lookout_.loop().run(10ms, [&](double seconds) {
    busy = rival(config_.simulated() ? 0 : 1);
    failure = failure_of(worker, seconds);
    return !answer && !busy && !failure;
  });
  worker.discard();
  lookout_.loop().serve_until([&](double /*seconds*/) { return worker.ended().has_value(); }, kStopPatience);

  if (!answer && (signalled || busy)) refuse(signalled ? "interrupted" : busy.value_or(""));
  if (!answer) throw WorkerLost(fmt::format("GPU {}: {}", gpu().index, failure.value_or("")));
  const auto* fatal = std::get_if<Fatal>(&*answer);
  if (fatal == nullptr) return *answer;
  const std::string text = fmt::format("GPU {}: {}", gpu().index, fatal->text);
  if (fatal->refusal) throw Refusal(*fatal->refusal, text);
  if (fatal->cause == DeviceError::Cause::kernel && is_of_capsule(assignment.order)) throw WorkerLost(text);
  throw DeviceError(text, fatal->cause);
}

ExperimentHeading Workbench::heading() const {
  return {{config_.simulated(), config_.injected()}, gpu(), seed_text(seed_)};
}

}  // namespace gpusoak
