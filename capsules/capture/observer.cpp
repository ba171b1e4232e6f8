#include "capsules/capture/observer.h"

#include "capsules/capture/torch_allocator.h"

namespace gpusoak {
namespace {

/// The library's own calls to the driver are reported too, and so may be those that the driver makes for a launch.
thread_local bool is_observing = false;
thread_local std::string_view recorded_call;

Observer* make_observer() {
  const char* const text = std::getenv(kCaptureVariable);
  if (text == nullptr) return nullptr;
  auto observer = std::make_unique<Observer>(CaptureOrder::decode(text));
  std::atexit([] { Observer::instance()->tell(&CapsuleRecorder::program_ends); });
  return observer.release();
}

}  // namespace

Observer* Observer::instance() {
  static Observer* const observer = make_observer();
  return observer;
}

Observer::Observer(CaptureOrder order)
    : order_(std::move(order)),
      process_(getpid()),
      recorder_((order_.step.kind == StepChoice::none ? make_launch_recorder : make_step_recorder)(order_, program_)) {}

void Observer::guarded(const std::function<void()>& work) {
  is_observing = true;
  try {
    if (!has_given_up_ && !recorder_->has_enough()) work();
  } catch (const std::exception& error) {
    give_up(error.what());
  }
  is_observing = false;
}

void Observer::on_call(const cupti::Call& reported) {
  const bool has_turn = !recorded_call.empty();
  if (is_observing || (has_turn && reported.name != recorded_call)) return;
  const DriverCall call(reported.name, reported.arguments);
  // PyTorch asks the driver for memory before it hands any out.
  if (order_.step.kind != StepChoice::none && call.is_one_of({"cuMemAlloc", "cuMemCreate"})) {
    watch_torch_allocator(
        [](const MemoryEvent& event) { instance()->tell([&](CapsuleRecorder& recorder) { recorder.note(event); }); });
  }
  if (!has_turn) turn_.lock();
  guarded([&] {
    if (reported.site == cupti::kEnter) {
      recorder_->enter(call);
      program_.enter(call);
    } else {
      recorder_->leave(call, *reported.result == CUDA_SUCCESS);
      program_.leave(call, *reported.result == CUDA_SUCCESS);
    }
  });
  recorded_call = !has_given_up_ && recorder_->needs_device_alone() ? reported.name : "";
  if (recorded_call.empty()) turn_.unlock();
}

void Observer::tell(const std::function<void(CapsuleRecorder&)>& news) {
  // A forked child has no use of the GPU, and may have a copy of the lock that nobody will release.
  if (is_observing || !recorded_call.empty() || getpid() != process_) return;
  const std::scoped_lock lock(turn_);
  guarded([&] { news(*recorder_); });
}

void Observer::give_up(const std::string& why) {
  has_given_up_ = true;
  append_to_journal(order_.journal, {.kind = CaptureEvent::failed, .text = why});
}

}  // namespace gpusoak
