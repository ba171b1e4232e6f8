#include "daemon/supervisor/site.h"

#include "daemon/ledger/json.h"
#include "daemon/ledger/state_file.h"
#include "daemon/support/control_socket.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

std::optional<std::filesystem::path> find_lender(const Config& config) {
  if (!config.is_burn_in_or_check()) return std::nullopt;
  // Injected faults or not, real GPUs are the real daemon's to lend.
  Config same_gpus = config;
  same_gpus.injections.clear();
  for (const std::filesystem::path& directory : daemon_dirs(same_gpus)) {
    try {
      const auto answer = ask_daemon(directory / kControlSocket, json_text({{"command", "identify"}}));
      if (answer == identity_text(true, config.simulated()) + '\n') return directory;
    } catch (const Refusal& refusal) {
      log::warning("{}; the GPUs that it is testing will count as busy", refusal.what());
    }
  }
  return std::nullopt;
}

bool ask_for_loan(const std::filesystem::path& socket, const LoanRequest& request) {
  try {
    const auto answer =
        ask_daemon(socket, json_text({{"command", "lend"}, {"hold", request.hold}, {"gpus", request.uuids}}), 2s);
    return !answer || Json::parse(*answer).get<Effect>().free;
  } catch (const Refusal&) {
    return true;  // a daemon that doesn't answer is asked again at the next renewal
  }
}

AskLender lender_at(const std::filesystem::path& socket, EventLoop& loop) {
  const std::shared_ptr<Background> background = make_background_thread(loop);
  return [socket, background](const LoanRequest& request, const std::function<void(bool)>& answered) {
    const auto are_free = std::make_shared<bool>();
    background->run({[=] { *are_free = ask_for_loan(socket, request); }, [=] { answered(*are_free); }});
  };
}

}  // namespace

/// A daemon that would overwrite a borrower's evidence with its own gives another answer, and so lends nothing.
std::string identity_text(bool serves, bool simulated) {
  return json_text({{"serves", serves}, {"simulated", simulated}, {"shares_state", true}});
}

Site::Site(const Config& config) : lender_(find_lender(config)), places_(places_for(config)) {
  if (lender_ && !config.injected()) {
    places_.state_dir = *lender_;
    places_.state_file = *lender_ / places_.state_file.filename();
  }
  if (is_guest()) return;
  // A pause or a clear has the lock for a moment when no daemon runs.
  lock_ = lock_state_dir(places_.state_dir, 500ms);
  // Rehearsals of a burn-in don't wait for each other: all but the first keep no state.
  if (lock_ || (places_.rehearsal && config.is_burn_in_or_check())) return;
  throw Refusal(ExitCode::inconclusive,
                fmt::format("another gpusoak is using the state in {}; stop it, or choose another --state-dir",
                            places_.state_dir.string()));
}

std::shared_ptr<Disk> Site::open_disk(const Config& config) const {
  if (lock_ || (is_guest() && !config.injected())) return open_file_disk(places_.state_file);
  // Injected faults stay out of a daemon's state, but a GPU that it knows to have failed can't pass.
  return places_.rehearsal ? open_no_disk() : open_no_disk(read_state_file(places_.state_file).standings);
}

Surroundings Site::surroundings(const Config& config, EventLoop& loop) const {
  Surroundings real{.origin = Origin::here_and_now(config.node_name),
                    .clock = unix_now,
                    .spawn = process_spawner(loop),
                    .make_background = [&loop] { return make_background_thread(loop); },
                    .disk = open_disk(config),
                    .cache_dir = places_.cache_dir};
  if (is_guest() && !config.injected()) real.role = StateRole::guest;
  if (lock_) {
    if (places_.rehearsal) real.role = StateRole::rehearsal;
    real.stored_holds = Holds::read(places_.state_dir);
    real.write_holds = [folder = places_.state_dir](const Holds& holds) { holds.write(folder); };
    const std::filesystem::path jobs = job_file_of(places_.state_file);
    if (places_.rehearsal) std::filesystem::remove(jobs);
    if (!config.is_burn_in_or_check())
      real.write_jobs = [jobs](std::span<const Occupancy> changes) { write_job_file(jobs, changes); };
  }
  if (config.only_idle) {
    real.binding_holds = Holds::read(lender_.value_or(places_.state_dir));
    real.binding_holds.prune(real.origin.time, {});
  }
  if (lender_) real.ask_lender = lender_at(*lender_ / kControlSocket, loop);
  return real;
}

}  // namespace gpusoak
