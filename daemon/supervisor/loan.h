// A burn-in's use of GPUs that a daemon is soaking. The loan is a short hold that is renewed again and again, so the
// GPUs go back by themselves if the burn-in is killed. No evidence goes this way: both append to the same state.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "daemon/report/status.h"

namespace gpusoak {

constexpr double kLoanSeconds = 8;

struct LoanRequest {
  std::string hold = {};
  std::vector<std::string> uuids = {};  ///< none, to give them back
};

/// Calls back within seconds. The GPUs count as free if the daemon doesn't answer.
using AskLender = std::function<void(const LoanRequest&, std::function<void(bool are_free)>)>;

class Loan {
 public:
  /// `on_free` is called once, a moment before the loan is in force.
  Loan(AskLender ask, LoanRequest request, std::function<void()> on_free)
      : ask_(std::move(ask)), request_(std::move(request)), on_free_(std::move(on_free)) {}

  void advance(double seconds);
  /// The daemon has left the GPUs, or has had its time to.
  bool is_in_force() const;
  void end() { request_.uuids.clear(); }
  bool has_ended() const { return has_ended_; }

 private:
  AskLender ask_;
  LoanRequest request_;
  std::function<void()> on_free_;
  double age_ = 0;
  double asked_at_ = 0;
  std::optional<double> free_at_;
  bool is_asking_ = false;
  bool has_ended_ = false;
};

}  // namespace gpusoak
