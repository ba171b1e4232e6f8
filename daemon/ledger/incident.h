// What is known about a failure: enough to read it, and to run it again on another machine.
#pragma once

#include "daemon/ledger/records.h"
#include "kernels/core/job.h"
#include "kernels/instructions/reference.h"

namespace gpusoak {

/// A job or a leg of the walk, by name. A leg has its first step as the seed, and its number of steps as the extent.
struct TrialRecord {
  std::string kernel = {};
  std::string form = {};
  std::string variant = {};
  std::string seed = {};  ///< in hex, since JSON numbers don't hold 64 bits everywhere
  uint32_t extent = 0;
  Launch launch = {};
  bool fresh = false;            ///< its data had no cached golden
  std::string instruction = {};  ///< of a leg

  bool operator==(const TrialRecord&) const = default;
  SubjectName subject() const { return SubjectName::of_form(kernel, form); }
  bool is_leg() const { return !instruction.empty(); }
};

TrialRecord record_of(const Job& job);
TrialRecord record_of(const Leg& leg);
/// Throws UsageError if this build has no such thing.
Leg leg_of(const TrialRecord& record);
std::string seed_text(uint64_t seed);
/// The job that a record names, at its launch. A fresh trial is repeated. Throws UsageError if this build has no such
/// thing.
Job job_of(const TrialRecord& record);
/// "132 x 256 threads, 1 per SM"
std::string launch_text(const TrialRecord& record);

struct WrongWord {
  uint32_t offset = 0;  ///< in words from the start of the tile
  std::string expected = {};
  std::string actual = {};
  std::string xor_mask = {};
};

/// The first wrong tile of a batch, as the host compared it.
struct Mismatch {
  uint32_t trial = 0;  ///< within its batch
  uint32_t slot = 0;
  uint32_t tile = 0;
  uint32_t wrong_word_count = 0;
  std::vector<WrongWord> wrong_words = {};     ///< the first few
  std::array<uint32_t, 32> flipped_bits = {};  ///< how often each bit was wrong
  bool unwritten = false;                      ///< some wrong word still held the poison
  std::string fingerprint = {};                ///< of the whole wrong tile
  std::string explanation = {};
  bool repeats = false;  ///< of a library's check: every trial was wrong, and running it again gave these same bits
  bool like_rounding = false;              ///< of a capsule or a library: another order of summation could explain it
  std::optional<uint32_t> lane = {};       ///< of the walk: one of its SM's 128
  std::vector<std::string> operands = {};  ///< of the walk, in hex, if reruns could narrow it that far
  std::optional<uint32_t> node = {};       ///< of a step: the first that differed, counted from 1

  /// Counts and lists a word if it is wrong.
  void add_word(uint32_t offset, Word expected, Word actual);
};

struct Diagnosis {
  std::string follows = {};  ///< sm, data, address, whole_gpu, not_seen_again, searching or unconfinable
  std::vector<uint32_t> suspect_sms = {};
  Tally reruns = {};
  std::string text = {};

  bool operator==(const Diagnosis&) const = default;
};

/// How the node's other GPUs did on the same trial.
struct SecondOpinions {
  uint32_t asked = 0;
  uint32_t answered = 0;
  uint32_t same_wrong_bits = 0;
};

struct Versions {
  std::string gpusoak = {};
  std::string build = {};
  std::string cuda = {};
  std::string driver = {};
  std::string library = {};  ///< with its name, if the check runs one

  bool operator==(const Versions&) const = default;
};

/// The first nine are the reasons for which a card fails.
BOOST_DEFINE_ENUM_CLASS(IncidentKind, mismatch, crash, hang, xid, ecc, remap_failed, lost, worn, link_mismatch,
                        unconfirmed, blind_comparison, library_error)

struct Incident : TrialRecord {
  std::string id = {};
  IncidentKind kind = IncidentKind::mismatch;
  std::string time = {};
  std::string text = {};
  std::string host = {};
  GpuIdentity card = {};
  Versions versions = {};
  bool simulated = false;
  bool injected = false;
  bool cleared = false;
  std::vector<uint32_t> sms = {};     ///< those that had wrong tiles in the batch
  std::optional<uint32_t> lane = {};  ///< as in the mismatch
  std::vector<std::string> operands = {};
  Tally batch = {};
  std::optional<Mismatch> mismatch = {};
  std::optional<Diagnosis> diagnosis = {};
  std::optional<SecondOpinions> second_opinions = {};
  Telemetry telemetry = {};
};

}  // namespace gpusoak
