#include "trial_runner/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "support/error.h"

namespace sweep {
namespace {

// Boost.Process forks, which takes twenty times as long as posix_spawn: too long for trials that last milliseconds.
class SpawnSettings {
 public:
  explicit SpawnSettings(const SpawnRequest& request) {
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, request.output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, request.errors, STDERR_FILENO);
    if (request.link >= 0) posix_spawn_file_actions_adddup2(&actions, request.link, STDERR_FILENO + 1);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  }

  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
};

// Returns as posix_spawn does.
int spawn_in(const fs::path& folder, SpawnSettings& how, pid_t& pid, const fs::path& program, char* const* arguments,
             char* const* environment) {
#if __GLIBC_PREREQ(2, 29)
  posix_spawn_file_actions_addchdir_np(&how.actions, folder.c_str());
  return posix_spawn(&pid, program.c_str(), &how.actions, &how.attributes, arguments, environment);
#else
  // The glibc of many clusters cannot change the child's folder alone, so this process steps in and out again.
  const Descriptor before = open_file(".", O_PATH);
  if (::chdir(folder.c_str()) != 0) return errno;
  const int code = posix_spawn(&pid, program.c_str(), &how.actions, &how.attributes, arguments, environment);
  if (::fchdir(before.get()) != 0) throw_errno("cannot return from {}", folder.string());
  return code;
#endif
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  return pointers;
}

std::string explain_spawn_error(int code, const SpawnRequest& request, const fs::path& program) {
  if (!fs::is_directory(request.folder)) return fmt::format("the folder {} is gone", request.folder.string());
  if (code == ENOEXEC) return "it is not a program for this machine, or is a script without a #! line";
  if (code == EACCES) return "it is not executable; try chmod +x";
  if (code == ENOENT && fs::exists(program)) {
    return "the interpreter on its #! line is missing, or that line has a Windows line end";
  }
  return std::strerror(code);
}

}  // namespace

std::optional<fs::path> find_program(const std::string& word, std::string_view search_path, const fs::path& folder) {
  if (word.find('/') != std::string::npos) return folder / word;
  for (std::size_t start = 0; start <= search_path.size();) {
    const std::size_t end = std::min(search_path.find(':', start), search_path.size());
    std::string candidate = fmt::format("{}/{}", end == start ? "." : search_path.substr(start, end - start), word);
    if (candidate.front() != '/') candidate = folder / candidate;
    struct stat file{};
    if (::stat(candidate.c_str(), &file) == 0 && S_ISREG(file.st_mode) && ::access(candidate.c_str(), X_OK) == 0) {
      return candidate;
    }
    start = end + 1;
  }
  return std::nullopt;
}

std::string own_search_path() {
  const char* path = std::getenv("PATH");
  return path != nullptr ? path : "/usr/local/bin:/usr/bin:/bin";
}

pid_t spawn(const SpawnRequest& request) {
  const std::string& word = request.argv.at(0);
  const auto own_path = request.env.find("PATH");
  const auto program =
      find_program(word, own_path != request.env.end() ? own_path->second : own_search_path(), request.folder);
  if (!program) throw std::runtime_error(fmt::format("cannot start '{}': it is not on PATH", word));

  std::vector<std::string> settings;
  settings.reserve(request.env.size());
  for (const auto& [name, value] : request.env) settings.push_back(fmt::format("{}={}", name, value));
  std::vector<char*> environment = pointers_to(settings);
  std::string name;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    name.assign(*inherited, std::strcspn(*inherited, "="));
    if (!request.env.contains(name)) environment.push_back(*inherited);
  }
  environment.push_back(nullptr);
  std::vector<char*> arguments = pointers_to(request.argv);
  arguments.push_back(nullptr);

  SpawnSettings how(request);
  pid_t pid = 0;
  const int code = spawn_in(request.folder, how, pid, *program, arguments.data(), environment.data());
  if (code != 0) {
    throw std::runtime_error(fmt::format("cannot start '{}': {}", word, explain_spawn_error(code, request, *program)));
  }
  return pid;
}

}  // namespace sweep
