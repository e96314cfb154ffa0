// The kernels of views give what brute force gives.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "check.h"
#include "views/keys.h"
#include "views/logs.h"
#include "views/marks.h"

using namespace feedline;

namespace {

constexpr size_t kMostRows = 64;
using Flags = std::array<bool, kMostRows>;

template <class T>
std::vector<T> draw(FuzzedDataProvider& input, size_t count, T least, T most) {
  std::vector<T> values(count);
  for (T& value : values) value = input.ConsumeIntegralInRange(least, most);
  return values;
}

void check_keys(FuzzedDataProvider& input, size_t rows) {
  WholeKeys table(input.ConsumeIntegral<uint8_t>());
  const auto keys = draw<int64_t>(input, rows, -100, 155);
  const auto sought = draw<int64_t>(input, rows, -100, 155);
  std::vector<uint32_t> numbers(rows);
  std::vector<int64_t> found(rows), distinct;
  table.add(keys, numbers);
  table.find(sought, found);
  const auto number_of = [&](int64_t key) {
    const auto at = std::find(distinct.begin(), distinct.end(), key);
    return at == distinct.end() ? -1 : at - distinct.begin();
  };
  for (size_t row = 0; row < rows; ++row) {
    if (number_of(keys[row]) < 0) distinct.push_back(keys[row]);
    CHECK(numbers[row] == number_of(keys[row]));
  }
  for (size_t row = 0; row < rows; ++row) CHECK(found[row] == number_of(sought[row]));
}

void check_marks(FuzzedDataProvider& input, size_t rows) {
  const auto words = draw<uint64_t>(input, rows / 4, 0, UINT64_MAX);
  std::vector<int64_t> wanted, positions;
  for (size_t bit = 0; bit < 64 * words.size(); ++bit) {
    if (!(words[bit / 64] >> bit % 64 & 1)) continue;
    positions.push_back(wanted.size());
    wanted.push_back(bit);
  }
  std::vector<int64_t> marks((wanted.size() + kBitsPerMark - 1) / kBitsPerMark);
  std::vector<int64_t> places(wanted.size());
  mark_bits(words, marks);
  select_marked(words, marks, positions, places);
  CHECK(places == wanted);
}

void check_k_core(FuzzedDataProvider& input, size_t rows) {
  const auto least = draw<uint32_t>(input, 2, 0, 4);
  const std::array sides = {draw<uint32_t>(input, rows, 0, 20), draw<uint32_t>(input, rows, 0, 20)};
  Flags kept{}, wanted{};
  k_core({sides[0], sides[1]}, least, std::span(kept).first(rows));
  std::fill_n(wanted.begin(), rows, true);
  for (Flags before{}; std::exchange(before, wanted) != wanted;) {
    for (size_t side = 0; side < 2; ++side) {
      std::array<uint32_t, 21> sizes{};
      for (size_t row = 0; row < rows; ++row) sizes[sides[side][row]] += wanted[row];
      for (size_t row = 0; row < rows; ++row) wanted[row] &= sizes[sides[side][row]] >= least[side];
    }
  }
  CHECK(kept == wanted);
}

void check_times(FuzzedDataProvider& input, size_t rows) {
  const uint32_t length = input.ConsumeIntegralInRange(0, 5);
  const auto groups = draw<uint32_t>(input, rows, 0, 5);
  const auto times = draw<int64_t>(input, rows, -3, 9);
  Flags enters{};
  for (size_t row = 0; row < rows; ++row) enters[row] = input.ConsumeBool();
  auto later = groups, places = groups;
  auto spans = times;
  count_later(later, times, length);
  const uint32_t total = find_histories(places, spans, true, std::span(enters).first(rows), length);

  for (size_t row = 0; row < rows; ++row) {
    uint32_t size = 0, after = 0, first = 0, earlier = 0, ahead = 0;
    for (size_t other = 0; other < rows; ++other) {
      first += enters[other] && groups[other] < groups[row];
      if (groups[other] != groups[row]) continue;
      ++size;
      after += std::pair(times[other], other) > std::pair(times[row], row);
      ahead += enters[other] && std::pair(times[other], other) < std::pair(times[row], row);
      earlier += enters[other] && times[other] < times[row];
    }
    CHECK(later[row] == (size > length ? after : length));
    CHECK(places[row] == (enters[row] ? first + ahead : total));
    uint32_t span[2];
    std::memcpy(span, &spans[row], sizeof span);
    CHECK(span[1] == first + earlier && span[1] - span[0] == std::min(length, earlier));
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  const auto check = input.PickValueInArray({check_keys, check_marks, check_k_core, check_times});
  check(input, input.ConsumeIntegralInRange<size_t>(0, kMostRows));
  return 0;
}
