#pragma once

#include <string>
#include <string_view>
#include <vector>

// Just enough of two languages to see which files a program uses. Any text is accepted.

namespace sweep {

struct PythonImports {
  // Dotted names, with leading dots if relative. `from a import b` gives "a.b", though b may be no module.
  std::vector<std::string> modules;
  bool extends_path = false;              // it mentions sys.path
  std::vector<std::string> path_folders;  // the strings in the statements that do
};

PythonImports python_imports(std::string_view code);

// The words of each simple command, unquoted and unexpanded. A redirection of output is the word ">".
std::vector<std::vector<std::string>> shell_commands(std::string_view code);

}  // namespace sweep
