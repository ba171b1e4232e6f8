#include "daemon/cli/recording_run.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "capsules/nvidia/nvtx_api.h"
#include "daemon/cli/drafts.h"
#include "daemon/support/files.h"
#include "daemon/support/terminal.h"

namespace gpusoak {
namespace {

namespace fs = std::filesystem;

constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";

fs::path capture_library() {
  const fs::path own_folder = fs::read_symlink("/proc/self/exe").parent_path();
  const fs::path installed = own_folder.parent_path() / "lib/gpusoak/libgpusoak-capture.so";
  for (const fs::path& file : {own_folder / "lib" / installed.filename(), installed}) {
    if (fs::exists(file)) return file;
  }
  throw Refusal(ExitCode::internal, fmt::format("{} is missing; install gpusoak again", installed.string()));
}

/// Capsules hold the program's data.
void make_private_folder(const fs::path& folder) {
  const mode_t usual = umask(077);
  std::error_code error;
  fs::create_directories(folder, error);
  umask(usual);
  if (error || access(folder.c_str(), W_OK | X_OK) != 0)
    throw UsageError(fmt::format("--output: can't write to {}: {}", folder.string(),
                                 error ? error.message() : std::strerror(errno)));
}

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int each : signals) sigaddset(&set, each);
  return set;
}

/// Returns an error number. The program gets the signals that it would have had from a shell.
int start(std::vector<std::string> words, const sigset_t& mask, ProgramOutput output, pid_t& pid) {
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (output == ProgramOutput::to_stderr) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const sigset_t ignored_here = set_of({SIGPIPE, SIGXFSZ});
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int error = posix_spawnp(&pid, arguments.front(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

/// A terminal's signals reach the program by themselves. Those that a process sends to gpusoak are passed on.
int wait_for(pid_t pid, const sigset_t& awaited, const CaptureOrder& order) {
  constexpr timespec kInterval{0, 100'000'000};
  constexpr int kIntervalsToEnd = 100;
  for (int since_enough = 0;; since_enough += has_enough(order) ? 1 : 0) {
    int status = 0;
    const pid_t ended = waitpid(pid, &status, WNOHANG);
    if (ended < 0) throw std::system_error(errno, std::generic_category(), "can't wait for the program");
    if (ended == pid && has_enough(order)) return 0;
    if (ended == pid) return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (since_enough == 1) kill(pid, SIGTERM);
    if (since_enough == kIntervalsToEnd) kill(pid, SIGKILL);
    siginfo_t cause{};
    const int number = sigtimedwait(&awaited, &cause, &kInterval);
    if (number > 0 && number != SIGCHLD && cause.si_code == SI_USER) kill(pid, number);
  }
}

int run(const std::vector<std::string>& program, ProgramOutput output, const CaptureOrder& order) {
  const sigset_t awaited = set_of({SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP});
  sigset_t usual;
  sigprocmask(SIG_BLOCK, &awaited, &usual);
  pid_t pid = 0;
  const int error = start(program, usual, output, pid);
  const int status = error == 0 ? wait_for(pid, awaited, order) : 0;
  sigprocmask(SIG_SETMASK, &usual, nullptr);
  if (error != 0) throw UsageError(fmt::format("can't run {}: {}", program.front(), std::strerror(error)));
  return status;
}

}  // namespace

std::vector<CaptureEvent> RecordingRun::all(CaptureEvent::Kind kind) const {
  std::vector<CaptureEvent> found = events;
  std::erase_if(found, [&](const CaptureEvent& event) { return event.kind != kind; });
  return found;
}

std::string RecordingRun::remarks() const {
  std::string text;
  for (const auto& [kind, title, launch, why] : all(CaptureEvent::skipped)) {
    text += wrapped(launch.empty() ? fmt::format("Skipped {}: {}", title, why)
                                   : fmt::format("Skipped {} ({}): {}", function_name(title), launch, why));
  }
  for (const CaptureEvent& event : all(CaptureEvent::failed)) text += wrapped("Recording stopped: " + event.text);
  if (events.empty())
    text += wrapped("Nothing was recorded: the program ran nothing that --match, --step and --launch select.");
  return text;
}

RecordingRun record_program(const Config& config, const fs::path& folder, ProgramOutput output) {
  const StepChoice::Kind step = config.capture.step.kind;
  if (step != StepChoice::none && step != StepChoice::graph && !config.capture.patterns.empty())
    throw UsageError("a step has all of its kernels, so --match can only choose a graph; leave it out");
  std::vector<const char*> variables{kInjectionVariable};
  if (step == StepChoice::nvtx) variables.push_back(nvtx::kInjectionVariable);
  for (const char* const variable : variables) {
    if (std::getenv(variable) != nullptr)
      throw UsageError(fmt::format("{} is set, so another tool wants the program; unset it", variable));
  }
  make_private_folder(folder);
  const ScratchFolder scratch;
  CaptureOrder order = config.capture;
  order.folder = folder;
  order.journal = scratch.path() / "journal";
  for (const char* const variable : variables) setenv(variable, capture_library().c_str(), 1);
  setenv(kCaptureVariable, order.encode().c_str(), 1);
  RecordingRun recording{run(config.program, output, order), read_journal(order.journal)};
  for (const char* const variable : variables) unsetenv(variable);
  unsetenv(kCaptureVariable);
  std::erase_if(recording.events, [](const CaptureEvent& event) { return event.kind == CaptureEvent::drafted; });
  std::ranges::move(finish_drafts(config, folder), std::back_inserter(recording.events));
  return recording;
}

}  // namespace gpusoak
