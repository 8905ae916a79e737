#include <gputwin.hpp>

#include "tests/support/support.hpp"

namespace gputwin {
namespace {

using testing::HasSubstr;

class LastGpu final : public Placement {
 public:
  using Placement::Placement;

 protected:
  std::optional<Allocation> choose(JobId /*job*/, const Demand& demand, const Pool& pool) override {
    return first_that_fit({candidates_for(demand, pool).back()}, demand, pool);
  }
};

TEST(Library, PlacesJobsByARegisteredPlacement) {
  register_placement({"Last", "The last free GPU", [](const Site& site) { return std::make_unique<LastGpu>(site); }});
  const Scenario scenario = make_scenario(Json::parse(R"({"cluster": {"nodes": [{"gpu": "V100", "gpus": 4}]},
      "jobs": [{"duration": 1}], "scheduler": {"placement": "last"}})",
                                                      "test"));
  EXPECT_THAT(std::get<JobsResult>(simulate(scenario).result.figures).places.at(0).gpus, testing::ElementsAre(3));
}

TEST(Library, RefusesANameThatIsTaken) {
  PolicyEntry again = policy_named("fifo");
  again.name = "FIFO";
  EXPECT_THAT(refusal_of([&] { register_policy(again); }), HasSubstr(R"("fifo" is registered already)"));
}

}  // namespace
}  // namespace gputwin
