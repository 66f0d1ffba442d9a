#include <sys/stat.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <cstdlib>
#include <fstream>
#include <set>

#include "trial_runner/metric_log.h"

namespace sweep {
namespace {

constexpr std::size_t kLongestCsvRow = 1 << 20;

// Reads up to a line break outside quotes. Returns whether there was one.
bool read_csv_row(std::istream& file, std::string& row) {
  row.clear();
  bool is_quoted = false;
  for (int c = 0; row.size() < kLongestCsvRow && (c = file.rdbuf()->sbumpc()) != EOF;) {
    row += static_cast<char>(c);
    if (c == '"') is_quoted = !is_quoted;
    if (c == '\n' && !is_quoted) return true;
  }
  return row.size() == kLongestCsvRow;
}

std::vector<std::string> split_csv_row(std::string_view row, char separator) {
  std::vector<std::string> cells(1);
  bool is_quoted = false;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (row[i] == '"' && !(is_quoted && row.substr(i + 1).starts_with('"'))) {
      is_quoted = !is_quoted;
    } else if (row[i] == separator && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += row[i];
      if (row[i] == '"') ++i;
    }
  }
  for (std::string& cell : cells) boost::trim(cell);
  return cells;
}

class CsvLog : public MetricLog {
 public:
  explicit CsvLog(fs::path file) : file_(std::move(file)) {}

  void read(std::vector<LoggedReport>& reports, bool is_last) override {
    struct stat status{};
    std::ifstream file(file_, std::ios::binary);
    std::string row;
    if (!file || ::stat(file_.c_str(), &status) != 0 || !read_csv_row(file, row)) return;
    const double time = static_cast<double>(status.st_mtim.tv_sec) + status.st_mtim.tv_nsec * 1e-9;
    if (row != header_ || !ends_as_before(file)) start_again(row);
    file.clear();
    file.seekg(offset_);
    while (read_csv_row(file, row) || (is_last && !row.empty())) {
      offset_ += std::ssize(row);
      last_row_ = row;
      if (++rows_passed_ <= rows_reported_) continue;
      ++rows_reported_;
      if (Metrics metrics = numbers_of(row); !metrics.empty()) reports.push_back({std::move(metrics), time});
    }
  }

 private:
  bool ends_as_before(std::istream& file) const {
    std::string found(last_row_.size(), '\0');
    return file.seekg(offset_ - std::ssize(found)).read(found.data(), std::ssize(found)) && found == last_row_;
  }

  void start_again(const std::string& header) {
    header_ = last_row_ = header;
    offset_ = std::ssize(header);
    rows_passed_ = 0;
    const std::size_t found = header.find_first_of("\t;");
    separator_ = header.find(',') != std::string::npos || found == std::string::npos ? ',' : header[found];
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    names_ = split_csv_row(header.substr(header.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0), separator_);
    std::set<std::string> seen;
    for (std::string& name : names_) {
      if (!seen.insert(name).second) name.clear();
    }
  }

  Metrics numbers_of(std::string_view row) const {
    const std::vector<std::string> cells = split_csv_row(row, separator_);
    Metrics metrics;
    for (std::size_t i = 0; i < std::min(cells.size(), names_.size()); ++i) {
      char* end = nullptr;
      const double value = std::strtod(cells[i].c_str(), &end);
      if (!cells[i].empty() && *end == 0 && !names_[i].empty()) metrics.emplace_back(names_[i], value);
    }
    return metrics;
  }

  fs::path file_;
  std::string header_;
  std::vector<std::string> names_;
  char separator_ = ',';
  std::string last_row_;  // which ends at `offset_`, unless the file was written anew
  std::streamoff offset_ = 0;
  std::int64_t rows_passed_ = 0;
  std::int64_t rows_reported_ = 0;
};

}  // namespace

std::unique_ptr<MetricLog> follow_csv_log(fs::path file) { return std::make_unique<CsvLog>(std::move(file)); }

}  // namespace sweep
