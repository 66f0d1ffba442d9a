#include "scheduler/source_version_syntax.h"

#include <algorithm>
#include <span>
#include <utility>

namespace sweep {
namespace {

bool is_python_name_part(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '.' ||
         static_cast<unsigned char>(c) >= 0x80;
}

bool is_import_keyword(std::string_view token) { return token == "import" || token == ".import"; }

bool is_python_string(std::string_view token) { return token.front() == '"' || token.front() == '\''; }

std::string python_string_text(std::string_view token) {
  return std::string(token.substr(1, std::max<std::size_t>(token.size(), 2) - 2));
}

std::size_t python_string_length(std::string_view code) {
  const bool is_triple = code.starts_with(R"(""")") || code.starts_with("'''");
  const std::string_view quote = code.substr(0, is_triple ? 3 : 1);
  for (std::size_t at = quote.size(); at < code.size(); ++at) {
    if (code[at] == '\\') {
      ++at;
    } else if (code[at] == quote.front() && code.substr(at).starts_with(quote)) {
      return at + quote.size();
    } else if (code[at] == '\n' && !is_triple) {
      return at;
    }
  }
  return code.size();
}

void read_python_statement(std::span<const std::string_view> tokens, PythonImports& imports) {
  std::string prefix;
  bool is_import = false;
  bool mentions_path = false;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string_view token = tokens[i];
    if (is_import_keyword(token)) {
      if (token.front() == '.' || (!prefix.empty() && !prefix.ends_with('.'))) prefix += '.';
      is_import = true;
    } else if (!is_import && (token == "from" || token.starts_with("from."))) {
      // The module may be split by spaces, as in `from . a import b`.
      prefix = token.substr(4);
      while (i + 1 < tokens.size() && is_python_name_part(tokens[i + 1].front()) && !is_import_keyword(tokens[i + 1]))
        prefix += tokens[++i];
    } else if (is_import) {
      if (token == "*") imports.modules.push_back(prefix);
      if (is_python_name_part(token.front()) && token != "as" && tokens[i - 1] != "as") {
        imports.modules.push_back(prefix + std::string(token));
      }
    } else if (token.starts_with("sys.path")) {
      mentions_path = imports.extends_path = true;
    } else if (is_python_string(token) && mentions_path) {
      imports.path_folders.push_back(python_string_text(token));
    } else if (is_python_string(token) && i >= 2 &&
               (tokens[i - 2].ends_with("import_module") || tokens[i - 2] == "__import__")) {
      imports.modules.push_back(python_string_text(token));
    }
  }
}

// The length of the $(...) or ${...} at the start of `code`.
std::size_t shell_expansion_length(std::string_view code) {
  int depth = 0;
  for (std::size_t at = 1; at < code.size(); ++at) {
    if (code[at] == '(' || code[at] == '{') ++depth;
    if ((code[at] == ')' || code[at] == '}') && --depth == 0) return at + 1;
  }
  return code.size();
}

}  // namespace

PythonImports python_imports(std::string_view code) {
  PythonImports imports;
  std::vector<std::string_view> tokens;
  int depth = 0;
  if (code.starts_with("\xEF\xBB\xBF")) code.remove_prefix(3);
  while (!code.empty()) {
    const char first = code.front();
    std::size_t length = 1;
    if (first == '#') {
      length = std::min(code.find('\n'), code.size());
    } else if (first == '\\') {
      length = code.starts_with("\\\r\n") ? 3 : std::min<std::size_t>(2, code.size());
    } else if (depth == 0 && (first == '\n' || first == ';')) {
      read_python_statement(tokens, imports);
      tokens.clear();
    } else if (static_cast<unsigned char>(first) > ' ') {
      if (is_python_string(code)) length = python_string_length(code);
      if (is_python_name_part(first)) length = std::ranges::find_if_not(code, is_python_name_part) - code.begin();
      if (first == '(' || first == '[' || first == '{') ++depth;
      if (first == ')' || first == ']' || first == '}') depth = std::max(0, depth - 1);
      tokens.push_back(code.substr(0, length));
    }
    code.remove_prefix(length);
  }
  read_python_statement(tokens, imports);
  return imports;
}

std::vector<std::vector<std::string>> shell_commands(std::string_view code) {
  std::vector<std::vector<std::string>> commands;
  std::vector<std::string> words;
  std::string word;
  const auto end_word = [&] {
    if (!word.empty()) words.push_back(std::exchange(word, {}));
  };
  const auto end_command = [&] {
    end_word();
    if (!words.empty()) commands.push_back(std::exchange(words, {}));
  };

  char quote = 0;
  for (std::size_t at = 0; at < code.size(); ++at) {
    const char c = code[at];
    const std::string_view rest = code.substr(at);
    if (quote != '\'' && (rest.starts_with("$(") || rest.starts_with("${"))) {
      const std::string_view expansion = rest.substr(0, shell_expansion_length(rest));
      if (rest[1] == '(' && expansion.size() < 2048)
        std::ranges::move(shell_commands(expansion.substr(2)), std::back_inserter(commands));
      word += '$';
      at += expansion.size() - 1;
    } else if (quote != '\'' && c == '\\' && rest.size() > 1) {
      if (code[++at] != '\n') word += code[at];
    } else if (quote != 0 ? c == quote : c == '"' || c == '\'') {
      quote = quote != 0 ? '\0' : c;
    } else if (quote == 0 && c == '#' && word.empty()) {
      at += std::min(rest.find('\n'), rest.size()) - 1;
    } else if (quote == 0 && std::string_view("\n;&|()").find(c) != std::string_view::npos) {
      end_command();
    } else if (quote == 0 && std::string_view(" \t\r<>").find(c) != std::string_view::npos) {
      end_word();
      if (c == '>') words.emplace_back(">");
    } else {
      word += c;
    }
  }
  end_command();
  return commands;
}

}  // namespace sweep
