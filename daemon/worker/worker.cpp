#include "daemon/worker/worker.h"

#include <unistd.h>

#include "daemon/support/log.h"
#include "daemon/worker/capsule_engine.h"
#include "daemon/worker/check_engine.h"
#include "daemon/worker/process_setup.h"
#include "kernels/gemm/matmul.h"

namespace gpusoak {
namespace {

void carry_out(Parent& parent, const Assignment& assignment, const Experiment& experiment) {
  log::set_tag(assignment.simulated.has_value(), !assignment.injections.empty());
  const Listener tell = [&](const Message& message) { parent.send_unless_stopped(message); };
  const auto answer = [&](Engine& engine) {
    parent.send(Ready{engine.gpu().card()});
    engine.attempt([&] { parent.send(run_experiment(engine, assignment, tell)); });
  };
  if (experiment.capsule) {
    const auto* sweep = std::get_if<SweepOrder>(&experiment.order);
    static CapsuleEngine engine(assignment, {&*experiment.capsule, 1}, tell,
                                sweep != nullptr ? std::optional(sweep->sanitizer) : std::nullopt);
    answer(engine);
  } else {
    static CheckEngine engine(assignment, {.data_seed = assignment.plan_seed}, assignment.plan_seed, tell);
    answer(engine);
  }
}

void work(Parent& parent, const Assignment& assignment) {
  if (assignment.mps) {
    Parent::outlive_briefly();
  } else {
    stay_out_of_mps();
  }
  choose_cublaslt(assignment.cublaslt);
  // By UUID, so that no order of devices can put this worker on another card.
  const auto* const links = std::get_if<LinkOrder>(&assignment.order);
  setenv("CUDA_VISIBLE_DEVICES", (links != nullptr ? join(links->uuids, ",") : assignment.uuid).c_str(), 1);
  std::visit([&](const auto& order) { carry_out(parent, assignment, order); }, assignment.order);
}

}  // namespace

void run_worker() {
  drop_capabilities();
  yield_to_supervisor();
  Parent parent("gpusoak-worker");
  const auto assignment = std::get<Assignment>(parent.receive());
  try {
    work(parent, assignment);
    _exit(0);
  } catch (const DeviceError& error) {
    parent.send(Fatal{error.what(), error.cause()});
  } catch (const Refusal& refusal) {
    parent.send(Fatal{.text = refusal.what(), .refusal = refusal.code()});
  } catch (const UnsupportedJob& error) {
    parent.send(Fatal{.text = error.what(), .refusal = ExitCode::inconclusive});
  } catch (const std::exception& error) {
    parent.send(Fatal{.text = error.what(), .refusal = ExitCode::internal});
  }
  _exit(static_cast<int>(ExitCode::internal));
}

}  // namespace gpusoak
