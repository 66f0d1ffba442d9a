#include <unistd.h>

#include <array>

#include "cli/commands.h"
#include "embedded/init_program.h"
#include "support/error.h"

namespace sweep {

// Only Python can parse Python, so cli/init.py does the work.
int init_command(const Options& options) {
  if (options.words.size() != 1) throw UserError("name one Python script, as in `sweep init train.py`");
  const std::string program(embedded::init_program[0].second);
  const std::string output = options.output.empty() ? "sweep.yaml" : options.output;
  // With -I, no file of the user's can be imported in place of a standard module.
  const std::array<const char*, 7> argv{"python3",     "-I", "-c", program.c_str(), options.words[0].c_str(),
                                        output.c_str()};
  ::execvp(argv[0], const_cast<char* const*>(argv.data()));
  throw_errno("cannot start python3, which `sweep init` needs to read the script");
}

}  // namespace sweep
