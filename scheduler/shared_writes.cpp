#include "scheduler/shared_writes.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <deque>

#include "trial_runner/project_files.h"

namespace sweep {

SharedWrites::SharedWrites(const fs::path& project, const fs::path& sweep_dir)
    : project_(fs::weakly_canonical(project)),
      sweep_dir_(fs::weakly_canonical(sweep_dir)),
      events_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  if (events_) watch_tree(project_);
}

bool SharedWrites::is_worth_watching(const fs::path& folder) const {
  return !folder.filename().native().starts_with('.') && folder != sweep_dir_ && folder != sweep_dir_ / "trials" &&
         !is_data_folder(folder) && !is_package_folder(folder) && !is_sweep_folder(folder);
}

// Returns a model file that is there already.
std::optional<fs::path> SharedWrites::watch_tree(const fs::path& root) {
  constexpr std::size_t most_watches = 512;
  constexpr std::size_t huge_folder_entries = 128;
  int spare_folders = 48;
  std::ptrdiff_t spare_entries = 512;

  std::optional<fs::path> model;
  for (std::deque<fs::path> waiting{root}; !waiting.empty() && spare_folders > 0; waiting.pop_front()) {
    const fs::path& folder = waiting.front();
    if (folders_.size() >= most_watches) break;
    if (folder != project_ && !is_worth_watching(folder)) continue;
    --spare_folders;
    const int watch = ::inotify_add_watch(fd(), folder.c_str(), IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE | IN_ONLYDIR);
    if (watch < 0) continue;
    folders_[watch] = folder;
    if (spare_entries <= 0) continue;
    const FolderListing listing = list_folder(folder, folder == project_ ? spare_entries : huge_folder_entries);
    spare_entries -= std::ssize(listing.entries);
    for (const fs::directory_entry& entry : listing.entries) {
      std::error_code gone;
      if (entry.is_symlink(gone)) continue;
      if (!entry.is_directory(gone)) {
        if (!model && is_model_file(entry)) model = entry;
      } else if (listing.is_whole || folder == project_) {
        waiting.push_back(entry);
      }
    }
  }
  return model;
}

std::optional<fs::path> SharedWrites::model_file_written() {
  std::optional<fs::path> model;
  alignas(inotify_event) std::array<char, 16384> buffer;
  for (ssize_t size = 0; (size = ::read(fd(), buffer.data(), buffer.size())) > 0;) {
    for (const char* next = buffer.data(); next < buffer.data() + size;) {
      const auto& event = *reinterpret_cast<const inotify_event*>(next);
      next += sizeof event + event.len;
      if ((event.mask & IN_IGNORED) != 0) folders_.erase(event.wd);
      const auto folder = folders_.find(event.wd);
      if (folder == folders_.end() || event.len == 0) continue;

      const fs::path path = folder->second / static_cast<const char*>(event.name);
      std::optional<fs::path> found;
      if ((event.mask & IN_ISDIR) != 0) {
        found = watch_tree(path);  // files may have come before the watch
      } else if ((event.mask & IN_CREATE) == 0 && is_model_file(path)) {
        found = path;
      }
      // A folder may have become another sweep's since it was first seen.
      for (fs::path above = found ? found->parent_path() : project_; found && above != project_;
           above = above.parent_path()) {
        if (!is_worth_watching(above)) found.reset();
      }
      if (found && !model) model = found->lexically_relative(project_);
    }
  }
  return model;
}

}  // namespace sweep
