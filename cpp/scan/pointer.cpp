#include "scan/pointer.h"

#include <algorithm>
#include <cmath>

namespace feedline {
namespace {

using std::to_string;

class Pointer final : public Scanner {
 public:
  Pointer(Type real, Type id, TourCheck tours, bool labelled)
      : point_offsets_(add_offsets()),
        points_(add_ragged("points", real, point_offsets_, 2)),
        tour_offsets_(add_offsets()),
        tours_(add_ragged("tour", id, tour_offsets_)),
        wanted_(tours),
        labelled_(labelled) {}

 private:
  bool scan_line(const char* at, const char* end) override {
    if ((at = skip_blanks(at)) == end) return false;
    const size_t first = points_.size();
    for (; at != end && !is_output(at); at = skip_blanks(at)) {
      const char* token = at;
      const Parsed parsed = points_.read_real(at);
      if (parsed == Parsed::kTooLarge) fail_too_large({token, at}, points_);
      if (parsed != Parsed::kOk || !ends_token(*at)) {
        fail_expected("a coordinate or \"output\"", token_at(token));
      }
    }
    const size_t coordinates = points_.size() - first;
    if (at != end) refuse_matrix(first, coordinates, at + 6, end);
    if (coordinates == 0 || coordinates % 2) {
      throw BadLine{"expected an x and a y for each city, found " + to_string(coordinates) +
                    " coordinates"};
    }
    if (at != end && wanted_ == TourCheck::kUnchecked) {
      read_any_integers(skip_blanks(at + 6), end);
    } else if (at != end) {
      read_tour(skip_blanks(at + 6), end, coordinates / 2);
    } else if (labelled_ && lacks_line_end(end)) {
      throw BadLine{"the last line stops before \"output\": the file seems cut off"};
    }
    end_row(point_offsets_, points_);
    end_row(tour_offsets_, tours_);
    return true;
  }

  // n * n numbers with one value down their diagonal, before a tour of n cities, are distances.
  void refuse_matrix(size_t first, size_t numbers, const char* tour, const char* end) const {
    const auto side = static_cast<size_t>(std::sqrt(numbers));
    if (side < 3 || side * side != numbers) return;
    const char* values = points_.data<char>() + first * points_.item_bytes;
    for (size_t i = 1; i < side; ++i) {
      const char* diagonal = values + i * (side + 1) * points_.item_bytes;
      if (std::memcmp(values, diagonal, points_.item_bytes) != 0) return;
    }
    std::vector<std::string_view> cities;
    for (tour = skip_blanks(tour); tour != end; tour = skip_blanks(tour + cities.back().size())) {
      cities.push_back(token_at(tour));
    }
    if (cities.size() > 1 && cities.front() == cities.back()) cities.pop_back();
    // Eight points on a grid may look so too, but their hull is not just the first four.
    const auto within = [&](std::string_view city) {
      const char* at = city.data();
      uint64_t number;
      return parse_unsigned(at, number) == Parsed::kOk && number <= side;
    };
    if (cities.size() != side || !std::ranges::all_of(cities, within)) return;
    throw BadLine{"these numbers are the distances between " + to_string(side) +
                  " cities, and this format holds points. Parse them yourself, and pass them to "
                  "fl.Dataset.from_arrays as \"distances\". Only symmetric ones can be solved."};
  }

  static bool is_output(const char* at) {
    return (*at | 0x20) == 'o' && ends_token(at[6]) &&
           (load_word(at) | 0x202020202020) << 16 == load_word("output\0") << 16;
  }

  void read_tour(const char* at, const char* end, size_t cities) {
    seen_.assign(cities + 1, false);
    uint64_t city, first = 0, count = 0;
    do {
      const char* token = at;
      if (parse_unsigned(at, city) != Parsed::kOk || !ends_token(*at) || city - 1 >= cities) {
        fail_expected("a city from 1 to " + to_string(cities), token_at(token));
      }
      at = skip_blanks(at);
      if (city == first && at == end) break;
      if (seen_[city]) throw BadLine{"the tour visits city " + to_string(city) + " twice"};
      seen_[city] = true;
      tours_.push_integer(city);
      if (count++ == 0) first = city;
    } while (at != end);
    if (count < cities && wanted_ == TourCheck::kAllCities) {
      throw BadLine{"the tour visits " + to_string(count) + " of " + to_string(cities) +
                    " cities. For convex hulls, pass fl.Pointer(task=\"hull\")."};
    }
  }

  void read_any_integers(const char* at, const char* end) {
    for (int64_t city, first = 0, count = 0; at != end; ++count) {
      const char* token = at;
      if (parse_signed(at, city) != Parsed::kOk || !ends_token(*at))
        fail_expected("a city", token_at(token));
      if (tours_.item_bytes == 4 && city != static_cast<int32_t>(city))
        fail_too_large({token, at}, tours_);
      at = skip_blanks(at);
      if (count == 0) first = city;
      if (count == 0 || city != first || at != end) tours_.push_integer(city);
    }
  }

  void finish_block() override { tours_.hidden = tours_.size() == 0; }

  Column& point_offsets_;
  Column& points_;
  Column& tour_offsets_;
  Column& tours_;
  TourCheck wanted_;
  bool labelled_;
  std::vector<uint8_t> seen_;
};

}  // namespace

std::unique_ptr<Scanner> pointer_scanner(Type real, Type id, TourCheck tours, bool labelled) {
  return std::make_unique<Pointer>(real, id, tours, labelled);
}

}  // namespace feedline
