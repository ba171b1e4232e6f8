#include "capsules/format/capsule_file.h"
#include "capsules/player/drafts.h"
#include "daemon/worker/capsule_engine.h"
#include "daemon/worker/worker.h"

namespace gpusoak {
namespace {

CaptureEvent save_capsule(Recording& recording, const CapsuleDraftOrder& order) {
  const Capsule& capsule = recording.capsule;
  uint64_t bytes = 0;
  for (const Bytes& buffer : recording.before) bytes += buffer.size();
  if (bytes > order.most_bytes)
    return {CaptureEvent::skipped, capsule.title, capsule.shape_text(), over_size_limit(order.most_bytes)};
  return {CaptureEvent::recorded, capsule.title, capsule.shape_text(), write_capsule(order.folder, recording)};
}

}  // namespace

void carry_out(Parent& parent, const Assignment& assignment, const CapsuleDraftOrder& order) {
  static CapsuleEngine engine(assignment, {&order.task, 1},
                              [&](const Message& message) { parent.send_unless_stopped(message); });
  parent.send(Ready{engine.gpu().card()});
  engine.attempt([&] {
    CapsuleRunner& runner = engine.open(order.task.subject);
    Stepper& stepper = runner.step_through();
    const Heartbeat heartbeat = [&] { runner.announce(); };
    CapsulesMade made;
    const auto save = [&](Recording& recording) {
      parent.send(Idle{});
      made.events.push_back(save_capsule(recording, order));
    };
    take_launches(stepper, runner.recording(), order.nodes, heartbeat, save);
    if (order.nodes.empty()) {
      finish_step(stepper, runner.recording(), heartbeat);
      save(runner.recording());
    }
    parent.send(made);
  });
}

}  // namespace gpusoak
