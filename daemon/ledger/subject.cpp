#include "daemon/ledger/subject.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/support/exit.h"

namespace gpusoak {
namespace {

constexpr const char* kUnqualified = "unqualified";

SubjectName::Kind kind_spelled(const std::string& kernel, const std::string& bug) {
  using enum SubjectName::Kind;
  if (kernel.empty()) return driver;
  if (kernel.starts_with(kCapsulePrefix)) return bug.empty() ? qualified_capsule : unqualified_capsule;
  return bug.empty() ? check : reproducer;
}

}  // namespace

SubjectName::SubjectName(std::string kernel, std::string bug)
    : kernel_(std::move(kernel)), bug_(std::move(bug)), kind_(kind_spelled(kernel_, bug_)) {}

SubjectName SubjectName::of_capsule(const std::string& name, bool is_qualified) {
  return {std::string(kCapsulePrefix) + name, is_qualified ? "" : kUnqualified};
}

SubjectName SubjectName::of_form(const std::string& kernel, const std::string& form) {
  const auto is_that_bug = [&](const Form& each) { return each.is_reproducer() && each.name == form; };
  const Kernel* const code = find_kernel(kernel);
  const bool is_bug = code != nullptr ? std::ranges::any_of(code->forms, is_that_bug) : form == kUnqualified;
  return {kernel, is_bug ? form : ""};
}

const Kernel& SubjectName::code() const {
  const Kernel* const kernel = find_kernel(kernel_);
  if (kernel == nullptr) throw UsageError(fmt::format("this build has no kernel '{}'", kernel_));
  return *kernel;
}

std::vector<const Form*> SubjectName::forms() const {
  std::vector<const Form*> own;
  for (const Form& form : code().forms) {
    if (is_reproducer() ? form.name == bug_ : !form.is_reproducer()) own.push_back(&form);
  }
  return own;
}

}  // namespace gpusoak
