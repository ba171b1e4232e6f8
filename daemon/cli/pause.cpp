// pause and resume. With no daemon they change the holds on disk, for the next one to find.
#include <fmt/core.h>

#include <thread>

#include "daemon/cli/commands.h"
#include "daemon/cli/node_access.h"
#include "daemon/cli/output.h"
#include "daemon/report/headline.h"
#include "daemon/supervisor/effect.h"
#include "daemon/supervisor/holds.h"
#include "daemon/supervisor/places.h"
#include "daemon/support/control_socket.h"
#include "daemon/support/log.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

constexpr double kUsualTimeout = 10;  // in seconds

class HoldRequest {
 public:
  HoldRequest(const Config& config, Json request)
      : config_(config),
        request_(std::move(request)),
        deadline_(Clock::now() + std::chrono::duration_cast<Clock::duration>(
                                     std::chrono::duration<double>(config.timeout.value_or(kUsualTimeout)))) {}

  /// Why the change won't survive a restart of the daemon, or nothing.
  const std::string& unsaved() const { return unsaved_; }

  /// Which of the GPUs are unfit for jobs, as drain_line() says it.
  std::string unfit() const {
    if (verdicts_) return drain_line(*verdicts_);
    try {
      const std::optional<Report> stored = stored_drain(config_);
      return stored ? drain_line(*stored) : "";
    } catch (const Refusal& refusal) {
      log::warning("the hold stands, but the GPUs' verdicts are unknown: {}", refusal.what());
      return "";
    }
  }

  /// Until every daemon and burn-in has carried the request out. Returns whether any is running.
  bool run(const std::function<void(Holds&)>& without_daemon) {
    for (;; std::this_thread::sleep_for(10ms)) {
      answered_ = false;
      done_ = true;
      unsaved_.clear();
      for (const std::filesystem::path& directory : daemon_dirs(config_)) ask(directory / kControlSocket);
      // A daemon that is starting has the lock before it has its socket.
      if (!answered_ && !change_on_disk(without_daemon)) done_ = false;
      if (config_.command == Command::pause) ask_borrowers();
      if (done_) return answered_;
      if (Clock::now() >= deadline_) {
        throw Refusal(ExitCode::inconclusive, fmt::format("{} after {}",
                                                          answered_ ? "the hold stands, but a worker still has its GPU"
                                                                    : "no answer from the daemon",
                                                          duration_text(config_.timeout.value_or(kUsualTimeout))));
      }
    }
  }

 private:
  bool ask(const std::filesystem::path& socket) {
    const auto patience = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
    const std::optional<std::string> line =
        ask_daemon(socket, json_text(request_), std::max<std::chrono::milliseconds>(patience, 100ms));
    if (!line) return false;
    const Json answer = Json::parse(*line);
    if (answer.contains("error")) throw UsageError(answer.at("error"));
    const auto effect = answer.get<Effect>();
    done_ &= effect.free;
    unsaved_ += effect.unsaved;
    if (answer.contains("verdicts") && (!verdicts_ || drain_line(*verdicts_).empty())) {
      verdicts_ = report_from_json(answer.at("verdicts"));
      std::erase_if(verdicts_->gpus, [&](const GpuReport& gpu) {
        return !config_.gpus.empty() && !names_gpu(config_.gpus, gpu.identity());
      });
    }
    answered_ = true;
    return true;
  }

  void ask_borrowers() {
    std::error_code ignored;  // a folder that isn't there has none
    for (const std::filesystem::path& directory : daemon_dirs(config_)) {
      for (const auto& file : std::filesystem::directory_iterator(directory, ignored)) {
        // One that doesn't answer was killed, and has left its socket behind.
        if (file.path().filename().string().starts_with(kBorrowerSocketPrefix) && !ask(file))
          std::filesystem::remove(file, ignored);
      }
    }
  }

  bool change_on_disk(const std::function<void(Holds&)>& change) const {
    const std::filesystem::path directory = places_for(config_).state_dir;
    const std::optional<FileDescriptor> lock = lock_state_dir(directory, 0ms);
    if (!lock) return false;
    Holds holds = Holds::read(directory);
    const Holds before = holds;
    holds.prune(unix_now(), {});
    change(holds);
    if (holds != before) holds.write(directory);
    return true;
  }

  const Config& config_;
  Json request_;
  Clock::time_point deadline_;
  bool answered_ = false;
  bool done_ = false;
  std::string unsaved_;
  std::optional<Report> verdicts_;
};

ExitCode carry_out(const Config& config, HoldRequest request, const char* verb, const std::string& hold,
                   const std::function<void(Holds&)>& without_daemon) {
  const bool running = request.run(without_daemon);
  if (!request.unsaved().empty())
    log::warning("this isn't saved yet, so it is undone if the daemon restarts first: {}", request.unsaved());
  const std::string unfit = config.command == Command::pause ? request.unfit() : "";
  Json report = {{"hold", hold}, {"gpus", config.gpus}, {"daemon", running}, {"saved", request.unsaved().empty()}};
  if (config.command == Command::pause) report["drain"] = !unfit.empty();
  print(config, report,
        fmt::format("{} {} ({}){}.\n{}", verb, config.gpus.empty() ? "all GPUs" : "GPU " + printable(join(config.gpus)),
                    hold.empty() ? "every hold" : "hold " + hold,
                    running ? "" : "; no daemon is running, so it is recorded for the next",
                    unfit.empty() ? "" : unfit + "\n"));
  return ExitCode::pass;
}

}  // namespace

ExitCode pause_gpus(const Config& config) {
  const HoldRequest hold_request(
      config, {{"command", "pause"}, {"hold", config.hold}, {"gpus", config.gpus}, {"expire", config.expire}});
  const Hold hold{config.hold, config.gpus, config.expire > 0 ? unix_now() + config.expire : 0};
  return carry_out(config, hold_request, "Paused", config.hold, [&](Holds& holds) { holds.add(hold); });
}

ExitCode resume_gpus(const Config& config) {
  const std::string name = config.all_holds ? "" : config.hold;
  const HoldRequest hold_request(config, {{"command", "resume"}, {"hold", name}, {"gpus", config.gpus}});
  return carry_out(config, hold_request, "Released", name, [&](Holds& holds) { holds.release(name, config.gpus); });
}

}  // namespace gpusoak
