#include "real/survey/survey.hpp"

#include <fmt/format.h>

#include "hardware/catalogue/measurement_format.hpp"
#include "real/rank/self_test.hpp"
#include "real/survey/bench.hpp"

namespace gputwin::real {

std::filesystem::path survey_file(const std::filesystem::path& folder, int rank) {
  return folder / fmt::format("measured-{}.json", rank);
}

RankRecord run_survey(const Rank& rank) {
  rank.heartbeat.begin("checking its kernels");
  self_test(rank.device);
  Bench bench(rank);
  survey_device(bench);
  survey_links(bench);
  bench.begin("", 1);
  return {.allocated = bench.workspace.size()};
}

std::vector<std::vector<Measurement>> collect_survey(const std::filesystem::path& folder, int ranks) {
  std::vector<std::vector<Measurement>> by_rank(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    const auto text = read_if_present(survey_file(folder, rank));
    if (!text) continue;
    const std::string origin = survey_file(folder, rank).string();
    for (const Field& item : Field(Json::parse(*text, origin), origin).items())
      by_rank[rank].push_back(measurement_value().read(item));
  }
  return by_rank;
}

}  // namespace gputwin::real
