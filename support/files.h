#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace sweep {

namespace fs = std::filesystem;

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// These throw std::system_error, which names the path.

// open(2) with O_CLOEXEC.
Descriptor open_file(const fs::path& path, int flags);
std::string read_file(const fs::path& path);
void write_file(const fs::path& path, std::string_view contents);
void write_all(int fd, std::string_view bytes, const fs::path& path);
// Makes a file's contents, or a folder's entries, survive a power cut.
void sync_path(const fs::path& path);
// XXH3-128, in hexadecimal.
std::string hash_text(std::string_view text);
std::string hash_file(const fs::path& path);

}  // namespace sweep
