#include "real/survey/survey.hpp"
#include "tests/support/support.hpp"

namespace gputwin::real {
namespace {

using testing::ElementsAre;

TEST(SurveyGroups, AreEveryoneAndTheFirstHostWhereTheGpusAreAlike) {
  EXPECT_THAT(survey_groups({{0, 1}, {2, 3}}, {"A", "A", "A", "A"}, true), ElementsAre(Group{0, 1, 2, 3}, Group{0, 1}));
}

TEST(SurveyGroups, GiveEachKindOfGpuItsOwn) {
  EXPECT_THAT(survey_groups({{0, 1}, {2, 3}, {4, 5}}, {"A", "A", "B", "B", "B", "B"}, true),
              ElementsAre(Group{0, 1, 2, 3, 4, 5}, Group{0, 1}, Group{2, 3, 4, 5}, Group{2, 3}));
  EXPECT_THAT(survey_groups({{0, 1, 2, 3}}, {"A", "B", "A", "B"}, true),
              ElementsAre(Group{0, 1, 2, 3}, Group{0, 2}, Group{1, 3}));
}

}  // namespace
}  // namespace gputwin::real
