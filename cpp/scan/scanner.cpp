#include "scan/scanner.h"

#include <algorithm>
#include <stdexcept>

namespace feedline {
namespace {

const char* find(const char* at, const char* end, char wanted) {
  const void* found = std::memchr(at, wanted, end - at);
  return found ? static_cast<const char*>(found) : end;
}

}  // namespace

Scanned Scanner::scan(std::span<const char> padded, size_t max_line_bytes, bool skip_errors,
                      bool completed) {
  if (padded.size() <= kPadding) throw std::invalid_argument("a block needs lines and padding");
  const char* const first = padded.data();
  const char* const stop = first + padded.size() - kPadding;
  if (stop[-1] != '\n' && stop[-1] != '\r') throw std::invalid_argument("a block ends in mid-line");
  rows_ = 0;
  added_end_ = completed ? stop - 1 : nullptr;
  for (Column& column : columns_) {
    column.shrink_to(0);
    if (column.name.empty()) column.push<int64_t>(0);
  }
  start_block();

  Scanned scanned;
  const char* feed = find(first, stop, '\n');
  const char* carriage = find(first, stop, '\r');
  for (const char* at = first; at < stop; ++scanned.lines) {
    if (feed < at) feed = find(at, stop, '\n');
    if (carriage < at) carriage = find(at, stop, '\r');
    const char* end = std::min(feed, carriage);
    try {
      if (static_cast<size_t>(end - at) > max_line_bytes)
        throw BadLine{too_long(max_line_bytes), true};
      const bool bom = std::memcmp(at, "\xef\xbb\xbf", 3) == 0;  // where files were joined
      rows_ += scan_line(bom ? at + 3 : at, end);
    } catch (BadLine& bad) {
      take_back_row();
      bad.fatal |= !skip_errors;
      scanned.faults.push_back({scanned.lines, rows_, static_cast<size_t>(at - first), bad});
      if (bad.fatal) return scanned;
    }
    at = end + 1 + (feed == end + 1 && feed != stop);
  }
  try {
    finish_block();
  } catch (BadLine& bad) {  // a limit was passed
    scanned.faults.push_back(
        {scanned.lines - 1, rows_, static_cast<size_t>(stop - 1 - first), bad});
  }
  scanned.rows = rows_;
  return scanned;
}

std::string Scanner::too_long(size_t limit) const {
  return "the line is longer than max_line_bytes=" + std::to_string(limit) +
         ". Raise that option, if this is a text file of such lines.";
}

void Scanner::keep_blocks_apart() {
  apart_ = true;
  for (Column& column : columns_) column.buffer.keep_blocks_apart();
}

Column& Scanner::added(Column column) {
  if (apart_) column.buffer.keep_blocks_apart();
  return columns_.emplace_back(std::move(column));
}

void Scanner::take_back_row() {
  for (Column& column : columns_) {
    const size_t entries = column.offsets ? column.offsets->data<int64_t>()[rows_] : rows_;
    const size_t kept = entries * std::max<size_t>(column.width, 1) + column.name.empty();
    column.shrink_to(std::min(column.size(), kept));
  }
}

Column& Scanner::add_column(std::string name, Type type, size_t width) {
  if (name.empty()) throw std::invalid_argument("a column needs a name");
  return added({std::move(name), type, nullptr, width});
}

Column& Scanner::add_ragged(std::string name, Type type, const Column& offsets, size_t width) {
  Column& column = add_column(std::move(name), type, width);
  column.offsets = &offsets;
  return column;
}

Column& Scanner::add_offsets() { return added({"", Type::kInt64}); }

std::string_view token_at(const char* at) {
  const char* end = at;
  while (!ends_token(*end)) ++end;
  return {at, end};
}

std::string quoted(std::string_view text) {
  constexpr size_t kShown = 40;
  if (text.empty()) return "nothing";
  std::string shown = "\"";
  return shown.append(text.substr(0, kShown)).append(text.size() > kShown ? "...\"" : "\"");
}

void fail_expected(std::string_view what, std::string_view text) {
  throw BadLine{std::string("expected ").append(what).append(", found ").append(quoted(text))};
}

void fail_too_large(std::string_view text, const Column& column) {
  constexpr const char* kRemedies[] = {
      "id_dtype=\"int32\". Pass id_dtype=\"int64\" or \"uint64\".",
      "id_dtype=\"int64\". Pass id_dtype=\"uint64\", which holds ids up to 2**64 - 1.",
      "id_dtype=\"uint64\", the widest there is",
      "dtype=\"float32\". Pass dtype=\"float64\", which holds numbers up to 1.8e308.",
      "dtype=\"float64\", the widest there is"};
  throw BadLine{quoted(text) + " is too large for " + kRemedies[static_cast<int>(column.type)]};
}

}  // namespace feedline
