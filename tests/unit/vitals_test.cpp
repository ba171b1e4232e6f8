#include "daemon/health/vitals.h"

#include <gtest/gtest.h>

namespace gpusoak {
namespace {

using enum Reading;

class Surveys {
 public:
  explicit Surveys(Vitals::Memory memory = Vitals::Memory::recent) : memory_(memory) {}

  /// Twice a second, for this long.
  void show(const Telemetry& telemetry, double seconds, bool is_loaded = true) {
    for (const double end = now_ + seconds; now_ < end;) {
      now_ += 0.5;
      vitals_.add(telemetry, is_loaded, now_, memory_);
    }
  }

  bool warns(WarningCode code) const { return vitals_.warnings().contains(code); }
  Range range(Reading reading) const { return vitals_.under_load().at(reading); }

 private:
  Vitals::Memory memory_;
  Vitals vitals_;
  double now_ = 0;
};

TEST(Vitals, AnIdleLinkThatSavesPowerIsNoWarning) {
  const Telemetry slow{{{pcie_generation, 1}, {pcie_max_generation, 5}}};
  Surveys card;
  card.show(slow, 60, false);
  card.show(slow, 1);
  EXPECT_FALSE(card.warns(WarningCode::pcie_generation));
  card.show(slow, 1);
  card.show({}, 7200, false);
  EXPECT_TRUE(card.warns(WarningCode::pcie_generation));
  card.show({{{pcie_generation, 5}, {pcie_max_generation, 5}}}, 0.5);
  EXPECT_FALSE(card.warns(WarningCode::pcie_generation));
}

TEST(Vitals, ADaemonForgetsAnEventAfterAnHourAndABurnInNever) {
  for (const Vitals::Memory memory : {Vitals::Memory::recent, Vitals::Memory::whole_run}) {
    Surveys card(memory);
    card.show({{{temperature_celsius, 90}}, {{Throttle::hardware_slowdown, true}}}, 5);
    card.show({{{temperature_celsius, 60}}}, 3500);
    EXPECT_TRUE(card.warns(WarningCode::hardware_slowdown));
    card.show({{{temperature_celsius, 60}}}, 4000);
    EXPECT_EQ(card.warns(WarningCode::hardware_slowdown), memory == Vitals::Memory::whole_run);
    EXPECT_EQ(card.range(temperature_celsius).highest, memory == Vitals::Memory::whole_run ? 90 : 60);
  }
}

TEST(Vitals, ASlowRiseAndACounterThatIsResetAreNoWarning) {
  Surveys card;
  for (int minute = 0; minute < 120; ++minute) card.show({{{ecc_corrected_errors_total, 5000 + 5 * minute}}}, 60);
  card.show({{{ecc_corrected_errors_total, 0}}}, 60);
  EXPECT_FALSE(card.warns(WarningCode::corrected_ecc));
  card.show({{{ecc_corrected_errors_total, 500}}}, 1);
  EXPECT_TRUE(card.warns(WarningCode::corrected_ecc));
}

}  // namespace
}  // namespace gpusoak
