#include "features/hash.h"

#include <bit>
#include <charconv>
#include <cstring>

namespace feedline {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint32_t kPrime1 = 0x9e3779b1, kPrime2 = 0x85ebca77, kPrime3 = 0xc2b2ae3d,
                   kPrime4 = 0x27d4eb2f, kPrime5 = 0x165667b1;

uint32_t xxh32(const char* at, const char* end, uint32_t seed) {
  const auto next_word = [&] {
    uint32_t word;
    std::memcpy(&word, at, 4);
    at += 4;
    return word;
  };
  uint32_t hash = end - at;
  if (end - at >= 16) {
    uint32_t lanes[] = {seed + kPrime1 + kPrime2, seed + kPrime2, seed, seed - kPrime1};
    while (end - at >= 16)
      for (uint32_t& lane : lanes) lane = std::rotl(lane + next_word() * kPrime2, 13) * kPrime1;
    hash += std::rotl(lanes[0], 1) + std::rotl(lanes[1], 7) + std::rotl(lanes[2], 12) +
            std::rotl(lanes[3], 18);
  } else {
    hash += seed + kPrime5;
  }
  while (end - at >= 4) hash = std::rotl(hash + next_word() * kPrime3, 17) * kPrime4;
  while (at < end) hash = std::rotl(hash + uint8_t(*at++) * kPrime5, 11) * kPrime1;
  hash = (hash ^ (hash >> 15)) * kPrime2;
  hash = (hash ^ (hash >> 13)) * kPrime3;
  return hash ^ (hash >> 16);
}

// Both write entry `i` into `line` after its first `start` bytes, and return where it ends.
const char* spell(const Texts& texts, size_t i, bool, std::string& line, size_t start) {
  line.resize(start);
  line += texts[i];
  return line.data() + line.size();
}

const char* spell(const Numbers& numbers, size_t i, bool hex, std::string& line, size_t start) {
  constexpr size_t kMostDigits = 20;
  if (line.size() < start + kMostDigits) line.resize(start + kMostDigits);
  char *at = line.data() + start, *end = at + kMostDigits;
  const uint64_t bits = numbers[i];
  if (is_missing(numbers[i], numbers.is_signed)) return at;
  if (!hex)
    return (numbers.is_signed ? std::to_chars(at, end, numbers[i]) : std::to_chars(at, end, bits))
        .ptr;
  if (bits >> 32) return std::to_chars(at, end, bits, 16).ptr;
  for (int shift = 28; shift >= 0; shift -= 4) *at++ = "0123456789abcdef"[bits >> shift & 15];
  return at;
}

}  // namespace

void hash_tokens(const std::variant<Numbers, Texts>& tokens,
                 const std::vector<std::string>& prefixes, bool hex, uint64_t buckets, bool chained,
                 std::span<uint32_t> out) {
  expect_sizes(!prefixes.empty() && buckets > 0);
  // Reading words from bytes that were just written stalls, so several texts are written first.
  std::vector<std::string> starts;
  while (starts.size() < 16) starts.insert(starts.end(), prefixes.begin(), prefixes.end());
  std::vector<std::string> lines = starts;
  std::vector<const char*> ends(lines.size());
  const auto hash_all = [&](const auto& column) {
    expect_sizes(column.size() == out.size());
    for (size_t first = 0; first < out.size(); first += lines.size()) {
      const size_t count = std::min(lines.size(), out.size() - first);
      for (size_t i = 0; i < count; ++i)
        ends[i] = spell(column, first + i, hex, lines[i], starts[i].size());
      for (size_t i = 0; i < count; ++i)
        out[first + i] = xxh32(lines[i].data(), ends[i], chained ? out[first + i] : 0) % buckets;
    }
  };
  std::visit(hash_all, tokens);
}

}  // namespace feedline
