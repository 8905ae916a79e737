#include "base/io/files.hpp"
#include "calibrate/measure/devices.hpp"
#include "tests/support/support.hpp"

namespace gputwin::calibrate {
namespace {

using testing::ElementsAre;

constexpr std::string_view listing = R"(GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-a)
  MIG 3g.20gb     Device  0: (UUID: MIG-a0)
  MIG 1g.5gb      Device  1: (UUID: MIG-a1)
  MIG 1g.5gb      Device  2: (UUID: MIG-a2)
GPU 1: NVIDIA A100-SXM4-40GB (UUID: GPU-b)
GPU 2: NVIDIA A100-SXM4-40GB (UUID: GPU-c)
)";

std::vector<std::string> visible_in(std::string_view text, const std::optional<std::string>& allowed) {
  std::vector<std::string> values;
  for (const DeviceSet& set : device_sets(text, allowed)) values.push_back(set.visible);
  return values;
}

TEST(DeviceSets, AreTheWholeGpusAndThenOneSliceOfEachKind) {
  EXPECT_THAT(visible_in(listing, std::nullopt), ElementsAre("GPU-b,GPU-c", "MIG-a0", "MIG-a1"));
  EXPECT_EQ(device_sets(listing, std::nullopt).at(1).name, "a 3g.20gb slice of the NVIDIA A100-SXM4-40GB");
}

TEST(DeviceSets, StayWithinTheDevicesThatTheUserWasGiven) {
  EXPECT_THAT(visible_in(listing, "MIG-a2,2"), ElementsAre("GPU-c", "MIG-a2"));
  EXPECT_THAT(visible_in(listing, "1,2"), ElementsAre());
  EXPECT_THAT(visible_in(listing, ""), ElementsAre());
  EXPECT_THAT(visible_in("GPU 0: Tesla T4 (UUID: GPU-a)\n", std::nullopt), ElementsAre());
}

}  // namespace
}  // namespace gputwin::calibrate
