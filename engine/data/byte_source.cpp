#include "engine/data/byte_source.h"

#include <fmt/format.h>
#include <zip.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "engine/data/config_error.h"
#include "support/text.h"

namespace sweep::engine {
namespace {

std::size_t choose_array(const DataFile& file, const std::vector<std::string>& names,
                         const std::vector<std::string>& usual_names) {
  if (file.array.empty() && names.size() == 1) return 0;
  for (const std::string& name : file.array.empty() ? usual_names : std::vector{file.array}) {
    if (const auto found = std::ranges::find(names, name); found != names.end()) return found - names.begin();
  }
  if (file.array.empty()) {
    throw ConfigError(file.pointer, "{0} holds the arrays {1}; name one, as in {0}:NAME", file.path.string(),
                      fmt::join(names, ", "));
  }
  throw ConfigError(file.pointer, "{} has no array '{}'{} (it holds {})", file.path.string(), file.array,
                    did_you_mean(file.array, names), fmt::join(names, ", "));
}

}  // namespace

ByteSource open_bytes(const DataFile& file) {
  gzFile opened = gzopen(file.path.c_str(), "rbe");
  if (opened == nullptr)
    throw ConfigError(file.pointer, "cannot open {}: {}", file.path.string(), std::strerror(errno));
  const std::shared_ptr<gzFile_s> stream(opened, gzclose);
  gzbuffer(stream.get(), 1 << 17);
  return [stream, file](void* buffer, std::size_t size) {
    const std::size_t got = gzfread(buffer, 1, size, stream.get());
    int status = Z_OK;
    const char* problem = gzerror(stream.get(), &status);
    if (status != Z_OK) throw ConfigError(file.pointer, "cannot read {}", problem);  // zlib names the file
    return got;
  };
}

ByteSource open_archived_array(const DataFile& file, const std::vector<std::string>& usual_names) {
  const auto unreadable = [file](std::string_view why) {
    return ConfigError(file.pointer, "cannot read {}: {}", file.path.string(), why);
  };
  zip_t* opened = zip_open(file.path.c_str(), ZIP_RDONLY, nullptr);
  if (opened == nullptr) throw unreadable("it is not a whole .npz archive");
  const std::shared_ptr<zip_t> archive(opened, zip_discard);

  std::vector<std::string> names;
  for (zip_int64_t index = 0; index < zip_get_num_entries(opened, 0); ++index) {
    const char* stored = zip_get_name(opened, index, 0);
    if (stored == nullptr) throw unreadable(zip_strerror(opened));
    std::string_view name = stored;
    if (name.ends_with(".npy")) name.remove_suffix(4);
    names.emplace_back(name);
  }
  zip_file_t* member = zip_fopen_index(opened, choose_array(file, names, usual_names), 0);
  if (member == nullptr) throw unreadable(zip_strerror(opened));
  // The deleter holds the archive, which must outlive its member.
  const std::shared_ptr<zip_file_t> stream(member, [archive](zip_file_t* open) { zip_fclose(open); });
  return [stream, unreadable](void* buffer, std::size_t size) {
    const zip_int64_t got = zip_fread(stream.get(), buffer, size);
    if (got < 0) throw unreadable(zip_file_strerror(stream.get()));
    return static_cast<std::size_t>(got);
  };
}

}  // namespace sweep::engine
