// What a trial, a count or an incident is of.
#pragma once

#include "kernels/core/kernel.h"

namespace gpusoak {

/// Users know a capsule's kernel by this and the capsule's name.
constexpr std::string_view kCapsulePrefix = "capsule_";

class SubjectName {
 public:
  enum class Kind {
    driver,  ///< of what it reports by itself, with no trial
    check,
    reproducer,
    qualified_capsule,   ///< it counts as a check
    unqualified_capsule  ///< it counts as a reproducer
  };

  SubjectName() = default;
  /// Reads the spelling of the state, of reports and of the command line. Nothing else tells a kind by a name.
  SubjectName(std::string kernel, std::string bug = {});  // NOLINT(google-explicit-constructor)
  static SubjectName of_capsule(const std::string& name, bool is_qualified);
  /// Of a trial, which names its form whether that is a bug or not.
  static SubjectName of_form(const std::string& kernel, const std::string& form);

  Kind kind() const { return kind_; }
  bool is_check() const { return kind_ == Kind::check || kind_ == Kind::qualified_capsule; }
  bool is_reproducer() const { return kind_ == Kind::reproducer || kind_ == Kind::unqualified_capsule; }
  bool is_capsule() const { return kind_ == Kind::qualified_capsule || kind_ == Kind::unqualified_capsule; }
  bool is_built_in() const { return kind_ == Kind::check || kind_ == Kind::reproducer; }

  const std::string& kernel() const { return kernel_; }
  /// Of a reproducer.
  const std::string& bug() const { return bug_; }
  std::string text() const { return is_reproducer() ? kernel_ + ":" + bug_ : kernel_; }

  /// Throws UsageError if this build has no such kernel.
  const Kernel& code() const;
  /// The forms of that kernel which are this subject: its one bug, or all that are correct.
  std::vector<const Form*> forms() const;

  bool operator==(const SubjectName&) const = default;
  bool operator<(const SubjectName& other) const {
    const int order = kernel_.compare(other.kernel_);
    return order != 0 ? order < 0 : bug_ < other.bug_;
  }

 private:
  std::string kernel_;
  std::string bug_;
  Kind kind_ = Kind::driver;
};

}  // namespace gpusoak
