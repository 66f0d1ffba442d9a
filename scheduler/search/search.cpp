#include "scheduler/search/search.h"

#include "scheduler/search/bayes.h"
#include "scheduler/search/grid.h"
#include "scheduler/search/random.h"
#include "scheduler/search/sobol.h"
#include "support/error.h"

namespace sweep {

std::unique_ptr<Search> make_search(const Spec& spec) {
  switch (spec.method) {
    case Method::bayes:
      return make_bayes_search(spec);
    case Method::grid:
      return make_grid_search(spec);
    case Method::random:
      return make_random_search(spec);
    case Method::sobol:
      return make_sobol_search(spec);
    default:
      throw UserError("this search method is not supported");
  }
}

}  // namespace sweep
