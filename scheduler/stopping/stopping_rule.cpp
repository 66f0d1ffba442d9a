#include "scheduler/stopping/stopping_rule.h"

#include "support/error.h"

namespace sweep {

std::unique_ptr<StoppingRule> make_stopping_rule(const Spec& spec) {
  if (!spec.early_terminate) return nullptr;
  throw UserError("this early_terminate type is not supported");
}

}  // namespace sweep
