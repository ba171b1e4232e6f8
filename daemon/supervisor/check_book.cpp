#include "daemon/supervisor/check_book.h"

#include <algorithm>

namespace gpusoak {
namespace {

std::vector<std::string> library_checks() {
  std::vector<std::string> checks;
  for (const Kernel& kernel : all_kernels()) {
    if (kernel.library) checks.push_back(kernel.name);
  }
  return checks;
}

std::string exclusion_of(const std::vector<std::string>& checks) {
  const auto is_gemm = [](const std::string& check) { return check.starts_with("gemm_"); };
  return checks.size() > 1 && std::ranges::all_of(checks, is_gemm) ? "'gemm_*'" : join(checks, ",");
}

}  // namespace

std::string CheckBook::obstacle_of(const Gpu& gpu) {
  if (gpu.found.obstacle) return gpu.found.obstacle->text;
  const Ready& ready = gpu.worker.ready;
  if (!ready.lacking.empty()) {
    std::vector<std::string> checks;
    for (const auto& [check, need] : ready.lacking) checks.push_back(check);
    return fmt::format("{} can't run without {}; or leave those checks out with --exclude {}", checks.front(),
                       ready.lacking.begin()->second, exclusion_of(checks));
  }
  if (!gpu.worker.error.empty()) return gpu.worker.error;
  if (!gpu.worker.capsule_error.empty()) return gpu.worker.capsule_error;
  if (ready.card.workspace_bytes >= ready.card.workspace_asked || !gpu.runs("memory")) return "";
  return fmt::format("got only {} of the {} that --memory asks for; free more memory, or ask for less",
                     bytes_text(ready.card.workspace_bytes), bytes_text(ready.card.workspace_asked));
}

void CheckBook::review_cards() {
  const std::string& driver = recorder_.versions().driver;
  for (const auto& [uuid, gpu] : cards_.all()) {
    select(gpu);
    if (!gpu.present) continue;
    for (const auto& [blamed, time, run] : gpu.standing.settled_as(Resolution::software)) {
      if (blamed.versions.driver != driver) give_software_another_chance(gpu, blamed, "driver " + driver);
    }
  }
}

void CheckBook::reconfigure() {
  subjects_ = selected_subjects(config_);
  for (const auto& [uuid, gpu] : cards_.all()) retry_capsules(gpu);
}

void CheckBook::forget(const Gpu& gpu) {
  work_of(gpu).clear();
  worker_of(gpu).sms_towards_cover.clear();
  retry_capsules(gpu);
}

void CheckBook::count_link_work(const Gpu& gpu, double seconds, uint32_t planted) {
  Work& work = work_of(gpu);
  work.phase = "links";
  work.planted += planted;
  if (seconds > 0) work.add_time(seconds, recorder_.now());
}

void CheckBook::settle_suspicions() {
  for (const auto& [uuid, trial] : investigator_.decide()) count(cards_.at(uuid), {trial, {1, 1}});
}

void CheckBook::select(const Gpu& gpu) {
  for (auto& [name, subject] : work_of(gpu).subjects) subject.selected = false;
  for (const SubjectName& name : subjects_) {
    if (name.is_capsule()) {
      select_capsule(gpu, name);
      continue;
    }
    const Kernel& kernel = name.code();
    const bool faults = name.forms().front()->shortfall().value_or(Shortfall()).always_faults;
    SubjectWork& subject = work_of(gpu).subjects[name];
    subject.selected = kernel.applies(gpu.identity().architecture) && (!faults || config_.allow_faults);
    subject.work_unit = kernel.load.unit;
  }
}

void CheckBook::select_capsule(const Gpu& gpu, const SubjectName& name) {
  const RecordingCard& recorder = config_.find_capsule(name.kernel())->card;
  if (const auto obstacle = recorder.obstacle_on(gpu.identity().architecture))
    work_of(gpu).capsules_not_run[name.kernel()] = *obstacle;
  work_of(gpu).subjects[name].selected = !work_of(gpu).capsules_not_run.contains(name.kernel());
}

/// After a repair or a reload.
void CheckBook::retry_capsules(const Gpu& gpu) {
  work_of(gpu).capsules_not_run.clear();
  worker_of(gpu).address_clashes.clear();
  worker_of(gpu).capsule_error.clear();
  select(gpu);
}

void CheckBook::hear_of_capsules(const Gpu& gpu, const Message& message) {
  if (const auto* ready = std::get_if<Ready>(&message)) {
    // What the card's own worker lacked still holds.
    worker_of(gpu).ready.one_shot = false;
    worker_of(gpu).started_at = recorder_.seconds_run();
    work_of(gpu).sm_count = ready->card.sm_count;
    return investigator_.worker_ready(gpu);
  }
  if (const auto* result = std::get_if<Result>(&message)) worker_of(gpu).address_clashes.erase(result->trial.kernel);
  if (const auto* skipped = std::get_if<CapsuleSkipped>(&message)) take_skipped(gpu, *skipped);
  hear(gpu, message);
}

void CheckBook::take_skipped(const Gpu& gpu, const CapsuleSkipped& skipped) {
  const auto& [subject, kind, text] = skipped;
  if (kind == CapsuleSkipped::address_taken) {
    ++worker_of(gpu).address_clashes[subject.kernel()];
    if (worker_of(gpu).address_clashes[subject.kernel()] < kAddressAttempts)
      return recorder_.warn(gpu, fmt::format("{} has to wait for a new worker: {}", subject.kernel(), text));
  }
  set_aside(gpu, subject, text);
  if (kind != CapsuleSkipped::unsuited && subject.is_check())
    worker_of(gpu).capsule_error = fmt::format("{} can't run: {}; record it again, or leave it out with --exclude {}",
                                               subject.kernel(), text, subject.kernel());
}

void CheckBook::set_aside(const Gpu& gpu, const SubjectName& capsule, const std::string& why) {
  work_of(gpu).capsules_not_run[capsule.kernel()] = why;
  work_of(gpu).subjects[capsule].selected = false;
  recorder_.warn(gpu, fmt::format("{} is not run: {}", capsule.kernel(), why));
}

Restart CheckBook::capsule_failed(const Gpu& gpu, const TrialRecord& trial, const std::string& what) {
  worker_of(gpu).batch_started_at.reset();
  const SubjectName subject = trial.subject();
  set_aside(gpu, subject, "it " + what);
  if (subject.is_check()) {
    investigator_.conclude(
        gpu, IncidentKind::unconfirmed, trial, Resolution::unresolved,
        fmt::format("{} {}; it did not when it qualified, but the fault may be its own", trial.kernel, what));
  }
  return Restart::reproducer;
}

void CheckBook::hear(const Gpu& gpu, const Message& message) {
  if (const auto* note = std::get_if<Note>(&message)) return take_note(gpu, *note);
  if (const auto* doubted = std::get_if<Doubted>(&message)) return investigator_.doubt(gpu, doubted->trial);
  worker_of(gpu).batch_started_at.reset();
  if (const auto* running = std::get_if<Running>(&message)) {
    worker_of(gpu).batch_started_at = recorder_.seconds_run();
    if (running->position) worker_of(gpu).plan_position = *running->position;
    work_of(gpu).phase = running->phase;
    return;
  }
  if (const auto* result = std::get_if<Result>(&message)) take_result(gpu, *result);
  if (const auto* placed = std::get_if<Placed>(&message)) take_placed(gpu, *placed);
  if (const auto* ready = std::get_if<Ready>(&message)) take_ready(gpu, *ready);
  if (const auto* flagged = std::get_if<Flagged>(&message)) investigator_.flag(gpu, flagged->trial);
  if (const auto* opinion = std::get_if<Opinion>(&message)) investigator_.take_opinion(gpu, *opinion);
  if (const auto* dismissal = std::get_if<Dismissal>(&message)) {
    if (dismissal->resolution != Resolution::explained) ++work_of(gpu).unconfirmed_mismatches;
    investigator_.dismiss(gpu, *dismissal);
  }
  settle_suspicions();
}

void CheckBook::take_ready(const Gpu& gpu, const Ready& ready) {
  worker_of(gpu).ready = ready;
  worker_of(gpu).started_at = recorder_.seconds_run();
  work_of(gpu).sm_count = ready.card.sm_count;
  for (const auto& [blamed, time, run] : gpu.standing.settled_as(Resolution::software)) {
    const auto library = ready.libraries.find(blamed.kernel);
    if (library != ready.libraries.end() && !blamed.versions.library.empty() &&
        library->second != blamed.versions.library)
      give_software_another_chance(gpu, blamed, library->second);
  }
  if (!ready.one_shot) investigator_.worker_ready(gpu);
}

void CheckBook::give_software_another_chance(const Gpu& gpu, const Settled& blamed, const std::string& software) {
  const std::string why = fmt::format(
      "the software has changed to {}, so {} is no longer held against it, and every check has to pass again", software,
      blamed.kernel);
  recorder_.lift(gpu, blamed, why);
  void_coverage(gpu, {{}, why});
}

void CheckBook::void_coverage(const Gpu& gpu, Voided voided) {
  worker_of(gpu).sms_towards_cover.clear();
  recorder_.append(gpu, std::move(voided));
}

void CheckBook::take_result(const Gpu& gpu, const Result& result) {
  const bool may_be_the_librarys =
      result.mismatch && result.mismatch->like_rounding && !result.trial.subject().is_capsule();
  if (!may_be_the_librarys || gpu.standing.has_failed()) count(gpu, result);
  if (result.tally.trials > 0) worker_of(gpu).error.clear();
  if (result.mismatch) investigator_.confirm(gpu, result, *result.mismatch);
  if (!result.mismatch && result.tally.failures > 0 && result.trial.is_leg())
    investigator_.note_repeat(gpu, result.trial);
  if (worker_of(gpu).ready.one_shot) switch_off(gpu, result.trial.subject(), "ran without a fault");
}

void CheckBook::count(const Gpu& gpu, const Result& result) {
  if (result.tally.trials == 0) return;
  work_of(gpu).add(result, recorder_.now());
  Total more{.tally = result.tally, .tested_at = recorder_.now(), .fresh = result.fresh, .evidence = result.evidence};
  for (const auto& [row, step] : result.walked) more.walked[row_of(row).name] = {step};
  const SubjectName subject = result.trial.subject();
  if (advance_cover(gpu, subject, result)) {
    if (!gpu.standing.has_failed() && !result.mismatch) more.covered_at = recorder_.now();
    more.covered_by = recorder_.origin().run;
  }
  if (subject.is_check()) more.onset = Onset::of_batch(result.tally, recorder_.now());
  add_to_total(gpu, subject, std::move(more));
}

void CheckBook::take_placed(const Gpu& gpu, const Placed& placed) {
  work_of(gpu).add_time(placed.device_seconds, recorder_.now());
  const SubjectName subject = placed.more.trial.subject();
  const Evidence& evidence = gpu.standing.total_of(subject).evidence;
  // Another process may have cleared the card.
  if (!evidence.search) return;
  const size_t named = evidence.named_sms.size();
  add_to_total(gpu, subject, {.evidence = {.search = placed.more}});
  if (evidence.named_sms.size() > named) investigator_.reconsider(gpu, subject);
}

void CheckBook::add_to_total(const Gpu& gpu, const SubjectName& subject, Total more) {
  if (more.evidence.is_empty()) return recorder_.append(gpu, Counted{subject, std::move(more)});
  const size_t named = gpu.standing.total_of(subject).evidence.named_sms.size();
  recorder_.append(gpu, Counted{subject, std::move(more)});
  if (const Evidence& evidence = gpu.standing.total_of(subject).evidence; evidence.named_sms.size() > named)
    recorder_.warn(
        gpu, fmt::format("the failure of {} {}", subject.kernel(), diagnose(evidence).value_or(Diagnosis()).text));
}

/// Returns whether the check has now reached every SM once more.
bool CheckBook::advance_cover(const Gpu& gpu, const SubjectName& subject, const Result& result) {
  if (subject.is_capsule()) return subject.is_check();
  if (result.trial.fresh || subject.is_reproducer()) return false;
  const Form& form = subject.code().forms.front();
  SmSet& reached = worker_of(gpu).sms_towards_cover[result.trial.kernel];
  reached |= SmSet(result.sms);
  if (!result.covers || (form.is_tiled() && reached.count() < work_of(gpu).sm_count)) return false;
  reached.reset();
  if (form.fills_workspace()) work_of(gpu).memory_bytes = worker_of(gpu).ready.card.workspace_bytes;
  return true;
}

void CheckBook::take_note(const Gpu& gpu, const Note& note) {
  if (note.kind == Note::golden_rebuilt) ++work_of(gpu).goldens_rebuilt;
  if (note.kind == Note::model_distrusted) work_of(gpu).voted_instead.insert(note.kernel);
  recorder_.warn(gpu, note.text);
}

void CheckBook::switch_off(const Gpu& gpu, const SubjectName& reproducer, const std::string& why) {
  work_of(gpu).switched_off.insert(reproducer);
  recorder_.warn(gpu, fmt::format("{} {}; it is a known bug, so the GPU isn't blamed, and it won't run again",
                                  reproducer.text(), why));
}

Restart CheckBook::worker_failed(const Gpu& gpu, const Fatal& fatal, const std::optional<TrialRecord>& running) {
  using enum DeviceError::Cause;
  worker_of(gpu).batch_started_at.reset();
  if ((fatal.cause == kernel || fatal.cause == unknown) && running) {
    if (running->subject().is_capsule()) return capsule_failed(gpu, *running, "crashed: " + fatal.text);
    const SubjectName subject = running->subject();
    // A check's crash counts as a failed trial only once the card is to blame.
    if (subject.is_reproducer() || gpu.standing.has_failed()) count(gpu, {*running, {1, 1}});
    if (subject.is_reproducer()) {
      switch_off(gpu, subject, "crashed: " + fatal.text);
      return Restart::reproducer;
    }
    if (fatal.cause == kernel) {
      investigator_.crash(gpu, *running, fatal.text);
    } else {
      investigator_.conclude(
          gpu, IncidentKind::crash, *running, Resolution::unresolved,
          fmt::format("{} ended in an error that may be the card's or the driver's: {}", running->kernel, fatal.text));
    }
    return Restart::crash;
  }

  worker_of(gpu).error = fatal.text;
  worker_of(gpu).started_at = recorder_.seconds_run();
  recorder_.warn(gpu, "its worker gave up: " + fatal.text);
  if (fatal.cause == fabric) investigator_.note_disturbance(kNodeTarget, "the node's NVLink fabric went down");
  if (fatal.cause == comparison) {
    investigator_.conclude(gpu, IncidentKind::blind_comparison, {}, Resolution::unresolved,
                           fatal.text + ", so earlier trials prove nothing");
    void_coverage(gpu, {{}, fatal.text});
  }
  if (fatal.cause == library) {
    investigator_.conclude(gpu, IncidentKind::library_error, {}, Resolution::unresolved,
                           "a library failed in " + fatal.text);
    void_coverage(gpu, {library_checks(), fatal.text});
  }
  return Restart::error;
}

Restart CheckBook::worker_hung(const Gpu& gpu, const TrialRecord& trial, bool cut_short) {
  worker_of(gpu).batch_started_at.reset();
  if (trial.subject().is_capsule() && !cut_short) return capsule_failed(gpu, trial, "hung");
  const SubjectName subject = trial.subject();
  if (subject.is_check()) {
    investigator_.hang(gpu, trial, cut_short);
    return Restart::hang;
  }
  if (!cut_short) switch_off(gpu, subject, "hung");
  return Restart::reproducer;
}

void CheckBook::worker_unusable(const Gpu& gpu, const std::string& why) { worker_of(gpu).error = why; }

void CheckBook::worker_stuck(const Gpu& gpu, const std::string& why) {
  if (worker_of(gpu).error != why) investigator_.conclude(gpu, IncidentKind::hang, {}, Resolution::unresolved, why);
  worker_unusable(gpu, why);
}

void CheckBook::worker_ended(const Gpu& gpu) {
  worker_of(gpu).batch_started_at.reset();
  investigator_.worker_ended(gpu);
}

void CheckBook::count_restart(const Gpu& gpu, Restart why) { ++work_of(gpu).restarts[why]; }

}  // namespace gpusoak
