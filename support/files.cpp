#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <memory>

#include "support/error.h"

namespace sweep {
namespace {

template <typename Consume>
void read_blocks(const fs::path& path, const Consume& consume) {
  const Descriptor file = open_file(path, O_RDONLY);
  std::array<char, 1 << 16> block;
  while (const ssize_t size = TEMP_FAILURE_RETRY(::read(file.get(), block.data(), block.size()))) {
    if (size < 0) throw_errno("cannot read {}", path.string());
    consume(std::string_view(block.data(), static_cast<std::size_t>(size)));
  }
}

std::string to_hex(XXH128_hash_t hash) { return fmt::format("{:016x}{:016x}", hash.high64, hash.low64); }

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

Descriptor open_file(const fs::path& path, int flags) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!file) throw_errno("cannot open {}", path.string());
  return file;
}

std::string read_file(const fs::path& path) {
  std::string contents;
  read_blocks(path, [&](std::string_view block) { contents += block; });
  return contents;
}

void write_file(const fs::path& path, std::string_view contents) {
  write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC).get(), contents, path);
}

void write_all(int fd, std::string_view bytes, const fs::path& path) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (written < 0) throw_errno("cannot write {}", path.string());
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void sync_path(const fs::path& path) {
  // EINVAL: this file system has no way to sync a folder.
  if (::fsync(open_file(path, O_RDONLY).get()) != 0 && errno != EINVAL) throw_errno("cannot sync {}", path.string());
}

std::string hash_text(std::string_view text) { return to_hex(XXH3_128bits(text.data(), text.size())); }

std::string hash_file(const fs::path& path) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  XXH3_128bits_reset(state.get());
  read_blocks(path, [&](std::string_view block) { XXH3_128bits_update(state.get(), block.data(), block.size()); });
  return to_hex(XXH3_128bits_digest(state.get()));
}

}  // namespace sweep
