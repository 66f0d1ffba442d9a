// suggestion_timer METHOD PARAMETERS HISTORY ROUNDS: prints the mean processor seconds of a round, after HISTORY
// random trials.
// A round is what one trial costs a search: a suggestion, and the observations that it is running and has ended.

#include <fmt/core.h>

#include <cmath>
#include <ctime>
#include <span>
#include <string>

#include "scheduler/search/search.h"
#include "scheduler/spec/parse.h"

namespace sweep {
namespace {

Spec cube_spec(const std::string& method, int parameter_count) {
  Json file{{"program", "none"}, {"method", method}, {"metric", "loss"}};
  for (int i = 0; i < parameter_count; ++i) {
    Json& parameter = file["parameters"][fmt::format("x{}", i)] = {{"min", 0.0}, {"max", 1.0}};
    if (method == "grid") parameter["step"] = 0.125;
  }
  return parse_spec(to_text(file), "the benchmark's file");
}

// The same as in compare.py.
double loss_of(const Json& params) {
  double loss = 0;
  for (const Json& x : params) loss += std::pow(x.get<double>() - 0.3, 2);
  return loss;
}

Observation finished(TrialId id, const Json& params) {
  return {id, params, Observation::State::completed, {loss_of(params)}, 1};
}

Seconds time_of_a_round(const Spec& spec, TrialId history, TrialId rounds) {
  const std::unique_ptr<Search> search = make_search(spec);
  for (TrialId id = 1; id <= history; ++id) search->observe(finished(id, spec.space.params(*spec.space.draw(id))));
  const auto play = [&](TrialId id) {
    const Json params = search->suggest(id).value();
    search->observe({id, params});
    search->observe(finished(id, params));
  };
  play(history + 1);
  const std::clock_t start = std::clock();
  for (TrialId round = 0; round < rounds; ++round) play(history + 2 + round);
  return Seconds(static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC) / rounds;
}

}  // namespace
}  // namespace sweep

int main(int argc, char** argv) {
  const std::span args(argv, argc);
  if (args.size() != 5) {
    fmt::print(stderr, "usage: suggestion_timer METHOD PARAMETERS HISTORY ROUNDS\n");
    return 2;
  }
  const sweep::Spec spec = sweep::cube_spec(args[1], std::stoi(args[2]));
  fmt::print("{}\n", sweep::time_of_a_round(spec, std::stoll(args[3]), std::stoll(args[4])).count());
}
