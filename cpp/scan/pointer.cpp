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
        distance_offsets_(add_offsets()),
        distances_(add_ragged("distances", real, distance_offsets_)),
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
    const size_t numbers = points_.size() - first;
    size_t cities = side_of_matrix(first, numbers, at, end);
    if (cities) {
      const size_t bytes = numbers * points_.item_bytes;
      std::memcpy(distances_.buffer.room(bytes), number_at(first), bytes);
      distances_.buffer.advance(bytes);
      points_.shrink_to(first);
    } else if (numbers == 0 || numbers % 2) {
      throw BadLine{"expected an x and a y for each city, found " + to_string(numbers) +
                    " coordinates"};
    } else {
      cities = numbers / 2;
    }
    if (at != end && wanted_ == TourCheck::kUnchecked) {
      read_any_integers(skip_blanks(at + 6), end);
    } else if (at != end) {
      read_tour(skip_blanks(at + 6), end, cities);
    } else if (labelled_ && lacks_line_end(end)) {
      throw BadLine{"the last line stops before \"output\": the file seems cut off"};
    }
    end_row(point_offsets_, points_);
    end_row(distance_offsets_, distances_);
    end_row(tour_offsets_, tours_);
    return true;
  }

  const char* number_at(size_t place) const {
    return points_.data<char>() + place * points_.item_bytes;
  }

  // The n of a line's n * n numbers if they are distances, and else 0. Distances have one value
  // down their diagonal. Points on a grid may too, so the rest of the line must agree.
  size_t side_of_matrix(size_t first, size_t numbers, const char* rest, const char* end) const {
    const auto side = static_cast<size_t>(std::sqrt(numbers));
    if (side < 3 || side * side != numbers) return 0;
    const auto like_first = [&](size_t place) {
      return std::memcmp(number_at(first), number_at(first + place), points_.item_bytes) == 0;
    };
    for (size_t i = 1; i < side; ++i) {
      if (!like_first(i * (side + 1))) return 0;
    }
    if (rest == end) {  // Without a tour, that value must be rare elsewhere.
      size_t equal = 0;
      for (size_t place = 0; place < numbers; ++place) equal += like_first(place);
      return side > 4 && equal < 2 * side ? side : 0;
    }
    std::vector<std::string_view> tour;
    for (rest = skip_blanks(rest + 6); rest != end; rest = skip_blanks(rest + tour.back().size())) {
      tour.push_back(token_at(rest));
    }
    if (tour.size() > 1 && tour.front() == tour.back()) tour.pop_back();
    if (wanted_ != TourCheck::kSomeCities) return 2 * tour.size() == numbers ? 0 : side;
    // The hull of eight points on a grid is not just the first four.
    const auto within = [&](std::string_view city) {
      const char* at = city.data();
      uint64_t number;
      return parse_unsigned(at, number) == Parsed::kOk && number <= side;
    };
    if (tour.size() != side || !std::ranges::all_of(tour, within)) return 0;
    throw BadLine{"these numbers are the distances between " + to_string(side) +
                  " cities, before their tour. Leave the option task out."};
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

  void finish_block() override {
    tours_.hidden = tours_.size() == 0;
    distances_.hidden = distances_.size() == 0;
    points_.hidden = points_.size() == 0 && !distances_.hidden;
  }

  Column& point_offsets_;
  Column& points_;
  Column& distance_offsets_;
  Column& distances_;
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
