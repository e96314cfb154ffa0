#include "scan/routes.h"

#include <algorithm>
#include <cmath>

namespace feedline {
namespace {

using std::to_string;

enum Part {
  kDepot,
  kPoints,
  kDemand,
  kCapacity,
  kWindow,
  kService,
  kCost,
  kRoutes,
  kFlags,
  kParts
};

// ML4CO's words, and then LEHD's.
constexpr std::pair<std::string_view, Part> kWords[] = {
    {"depots", kDepot},    {"points", kPoints},   {"demands", kDemand}, {"capacity", kCapacity},
    {"tw", kWindow},       {"service", kService}, {"output", kRoutes},  {"depot", kDepot},
    {"customer", kPoints}, {"demand", kDemand},   {"cost", kCost},      {"node_flag", kFlags}};

// LEHD's lines are CSV, whose writers may quote any cell.
bool separates(char c) { return is_blank(c) || c == ',' || c == ';' || c == '"'; }

std::string_view word_of(Part part) {
  return std::ranges::find(kWords, part, &std::pair<std::string_view, Part>::second)->first;
}

class Routes final : public Scanner {
 public:
  Routes(Type real, Type id, bool checked, bool labelled)
      : node_offsets_(add_offsets()),
        points_(add_ragged("points", real, node_offsets_, 2)),
        demand_(add_ragged("demand", real, node_offsets_)),
        capacity_(add_column("capacity", real)),
        window_offsets_(add_offsets()),
        window_(add_ragged("window", real, window_offsets_, 2)),
        service_offsets_(add_offsets()),
        service_(add_ragged("service", real, service_offsets_)),
        route_offsets_(add_offsets()),
        routes_(add_ragged("routes", id, route_offsets_)),
        length_(add_column("length", Type::kFloat64)),
        checked_(checked),
        labelled_(labelled) {}

 private:
  bool scan_line(const char* at, const char* end) override {
    if (!split(at, end)) return false;
    expect(kDepot, 2);
    const size_t customers = numbers_[kPoints].size() / 2;
    expect(kPoints, 2 * std::max<size_t>(customers, 1));
    auto& demand = numbers_[kDemand];
    if (demand.size() != customers + 1 || demand[0] != 0) {  // Some files list the depot's.
      expect(kDemand, customers);
      demand.insert(demand.begin(), 0);
    }
    if (std::ranges::min(demand) < 0) throw BadLine{"a demand is negative: backhauls are not read"};
    expect(kCapacity, 1);
    if (named(kWindow)) expect(kWindow, 2 * (customers + 1));
    if (named(kService)) expect(kService, customers + 1);
    if (named(kCost)) expect(kCost, 1);
    if (named(kFlags)) routes_from_flags(customers);
    const bool has_routes = named(kRoutes) || named(kFlags);
    if (!has_routes && labelled_ && lacks_line_end(end)) {
      throw BadLine{"the last line stops before its routes: the file seems cut off"};
    }
    length_.push(has_routes ? add_routes(customers) : double{NAN});
    add(kDepot, points_), add(kPoints, points_), add(kDemand, demand_), add(kCapacity, capacity_);
    add(kWindow, window_), add(kService, service_);
    end_row(node_offsets_, demand_);
    end_row(window_offsets_, window_);
    end_row(service_offsets_, service_);
    end_row(route_offsets_, routes_);
    return true;
  }

  // Files each number under the word before it. False if the line is blank.
  bool split(const char* at, const char* end) {
    for (auto& numbers : numbers_) numbers.clear();
    words_.fill({});
    for (Part part = kParts;;) {
      while (separates(*at)) ++at;
      if (at == end) return part != kParts;
      const char* const start = at;
      double number;
      const Parsed parsed = parse_real(at, number);
      if (part != kParts && parsed == Parsed::kOk && (at == end || separates(*at))) {
        if (!std::isfinite(number)) fail_expected("a finite number", {start, at});
        if (points_.item_bytes == 4) number = static_cast<float>(number);
        if (!std::isfinite(number)) fail_too_large({start, at}, points_);
        numbers_[part].push_back(number);
        continue;
      }
      for (at = start; at != end && !separates(*at);) ++at;
      part = part_of({start, at}, part == kParts);
      if (named(part)) throw BadLine{quoted({start, at}) + " comes twice"};
      words_[part] = {start, at};
    }
  }

  static Part part_of(std::string_view token, bool first) {
    const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? char(c + 32) : c; };
    for (const auto& [word, part] : kWords) {
      if (std::ranges::equal(token, word, {}, lower)) return part;
    }
    fail_expected(first ? "\"depots\" or \"depot\"" : "a number, or a word such as \"demands\"",
                  token);
  }

  bool named(Part part) const { return !words_[part].empty(); }

  void expect(Part part, size_t count) const {
    if (!named(part)) throw BadLine{quoted(word_of(part)) + " is missing"};
    if (numbers_[part].size() == count) return;
    throw BadLine{quoted(words_[part]) + " must have " + to_string(count) + " numbers, but has " +
                  to_string(numbers_[part].size())};
  }

  // LEHD lists the customers, and then for each a 1 if it is reached from the depot.
  void routes_from_flags(size_t customers) {
    if (named(kRoutes)) throw BadLine{"the line has both \"output\" and \"node_flag\""};
    expect(kFlags, 2 * customers);
    for (size_t place = 0; place < customers; ++place) {
      const double flag = numbers_[kFlags][customers + place];
      if (flag != 1 && (flag != 0 || place == 0)) {
        throw BadLine{"the second half of \"node_flag\" must be 0s and 1s, and start with a 1"};
      }
      if (flag == 1) numbers_[kRoutes].push_back(0);
      numbers_[kRoutes].push_back(numbers_[kFlags][place]);
    }
  }

  // Adds the routes with one 0 between each two. Gives their length, or NaN if they are invalid.
  double add_routes(size_t customers) {
    seen_.assign(customers + 1, false);
    numbers_[kRoutes].push_back(0);
    size_t before = 0, visits = 0;
    double length = 0;
    for (const double number : numbers_[kRoutes]) {
      if (number < 0 || number > customers || number != std::floor(number)) {
        throw BadLine{"routes must hold whole numbers from 0 to " + to_string(customers)};
      }
      const auto node = static_cast<size_t>(number);
      length += distance(before, node);
      if (node) {
        if (checked_ && seen_[node]) throw BadLine{"the routes repeat customer " + to_string(node)};
        if (visits++ && !before) routes_.push_integer(0);
        routes_.push_integer(node);
        seen_[node] = true;
      }
      before = node;
    }
    const size_t missed = std::find(seen_.begin() + 1, seen_.end(), false) - seen_.begin();
    if (missed > customers) return visits == customers ? length : double{NAN};
    if (checked_) throw BadLine{"the routes leave out customer " + to_string(missed)};
    return NAN;
  }

  double distance(size_t from, size_t to) const {
    const auto point = [&](size_t node) {
      return node ? &numbers_[kPoints][2 * node - 2] : numbers_[kDepot].data();
    };
    const double x = point(from)[0] - point(to)[0], y = point(from)[1] - point(to)[1];
    return std::sqrt(x * x + y * y);
  }

  void add(Part part, Column& column) const {
    for (const double number : numbers_[part]) column.push_real(number);
  }

  void finish_block() override {
    for (Column* column : {&window_, &service_, &routes_}) column->hidden = column->size() == 0;
    length_.hidden = routes_.hidden;
  }

  Column &node_offsets_, &points_, &demand_, &capacity_;
  Column &window_offsets_, &window_, &service_offsets_, &service_;
  Column &route_offsets_, &routes_, &length_;
  bool checked_, labelled_;
  std::array<std::vector<double>, kParts> numbers_;
  std::array<std::string_view, kParts> words_;  // as the line spells them
  std::vector<uint8_t> seen_;
};

}  // namespace

std::unique_ptr<Scanner> routes_scanner(Type real, Type id, bool checked, bool labelled) {
  return std::make_unique<Routes>(real, id, checked, labelled);
}

}  // namespace feedline
