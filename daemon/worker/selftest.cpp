#include "daemon/worker/selftest.h"

#include "capsules/format/capsule_file.h"
#include "daemon/support/log.h"
#include "daemon/worker/link_worker.h"

namespace gpusoak {
namespace {

/// Without a clean trial first, a check that always fails would catch every planted fault.
[[noreturn]] void refuse_unplanted(const SubjectName& check) {
  if (check.is_capsule()) throw BadCapsule("it differs with no fault planted");
  throw Refusal(ExitCode::gpu_failed, check.kernel() + " was wrong with no fault planted; run a burn-in");
}

/// Each planting is a trial of its own, and has to be caught by itself.
void plant_faults(Engine& engine, const TrialRecord& trial, Scores& scores) try {
  Request request{.budget = {std::chrono::seconds(1), 1}, .phase = "self_test", .whole_batch = true};
  const Result clean = engine.test(trial, request);
  // A library algorithm that has just been set aside judges nothing.
  if (clean.mismatch && clean.mismatch->like_rounding && !trial.subject().is_capsule()) return;
  if (clean.mismatch) refuse_unplanted(trial.subject());
  if (trial.fresh && clean.tally.trials == 0) return;
  const uint32_t last_sm = clean.sms.empty() ? kNoSm : static_cast<uint32_t>(clean.sms.size() - 1);
  for (size_t kind = 0; kind < scores.size(); ++kind) {
    request.fault = Fault{.kind = kDataFaults[kind], .sm = last_sm};
    for (int plantings = trial.fresh ? 1 : 3; plantings > 0; --plantings) {
      const Result result = engine.test(trial, request);
      scores[kind] += {1, result.mismatch && result.planted > 0 ? 1U : 0U, 1};
    }
  }
} catch (const UnsupportedJob& error) {
  if (!trial.fresh) throw;
  log::warning("skipped the fresh trials of {}: {}", trial.kernel, error.what());
}

Scores score_link_check(Links& links, LinkCheck check, uint64_t seed) {
  const Crossing clean{check, {}, seed};
  if (links.run({&clean, 1}, {}, false).front().failures > 0) refuse_unplanted({name_of(check)});
  Scores scores;
  for (size_t kind = 0; kind < scores.size(); ++kind) scores[kind] = plant_on(links, 0, check, kDataFaults[kind], seed);
  return scores;
}

}  // namespace

Selftest run_selftest(Engine& engine, const SelftestOrder& order, const Assignment& assignment,
                      const Listener& listener) {
  Selftest selftest;
  for (const SubjectName& check : order.checks) {
    try {
      for (const TrialRecord& trial : engine.typical_trials(check))
        plant_faults(engine, trial, selftest.scores[check.kernel()]);
    } catch (const UnsupportedJob& need) {
      selftest.lacking[check.kernel()] = need.what();
    }
  }
  if (order.link_checks.empty()) return selftest;
  const std::unique_ptr<Links> links =
      assignment.simulated ? open_simulated_links({{}}) : open_cuda_links({&assignment.uuid, 1});
  for (const LinkCheck check : order.link_checks) {
    listener(Running{{.kernel = name_of(check)}, "links"});
    selftest.scores[name_of(check)] = score_link_check(*links, check, assignment.plan_seed);
  }
  return selftest;
}

}  // namespace gpusoak
