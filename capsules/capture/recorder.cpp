#include "capsules/capture/recorder.h"

#include <fnmatch.h>
#include <unistd.h>

#include <csignal>

#include "capsules/format/capsule_file.h"

namespace gpusoak {

bool CapsuleRecorder::is_wanted(const LaunchCall& call) const {
  const std::string description = call.title() + " " + call.launch.text();
  const auto matches = [&](const std::string& pattern) {
    return fnmatch(("*" + pattern + "*").c_str(), description.c_str(), 0) == 0;
  };
  return order_.patterns.empty() || std::ranges::any_of(order_.patterns, matches);
}

void CapsuleRecorder::save(Recording& recording) {
  const Capsule& capsule = recording.capsule;
  if (capsule.kind == Capsule::launch) {
    const std::string file = write_capsule(order_.folder, recording);
    append_to_journal(order_.journal, {CaptureEvent::recorded, capsule.title, capsule.shape_text(), file});
  } else {
    write_draft(order_.folder, recording);
    for (size_t i = 0; i < std::max<size_t>(1, capsule.wanted.size()); ++i)
      append_to_journal(order_.journal, {CaptureEvent::drafted});
  }
  // gpusoak ends the program that it has started, which may be only a script around this process.
  has_enough_ = gpusoak::has_enough(order_);
  if (has_enough_) kill(getpid(), SIGTERM);
}

void CapsuleRecorder::skip(const std::string& title, const std::string& launch, const std::string& why) const {
  append_to_journal(order_.journal, {CaptureEvent::skipped, title.substr(0, kLongestTitle), launch, why});
}

}  // namespace gpusoak
