// Offsets come from files. Whatever they are, gather gives the rows that they name, or throws.
#include "gather/gather.h"

#include <fuzzer/FuzzedDataProvider.h>

#include <cstring>

#include "check.h"

using namespace feedline;

namespace {

struct Chunk {
  std::vector<uint8_t> dense, values;
  std::vector<int64_t> offsets;
};

Chunk make_chunk(FuzzedDataProvider& input, size_t item_bytes) {
  const size_t rows = input.ConsumeIntegralInRange(0, 9);
  Chunk chunk{std::vector<uint8_t>(rows * item_bytes), {}, {0}};
  for (size_t row = 0; row < rows; ++row) {
    chunk.offsets.push_back(chunk.offsets.back() + input.ConsumeIntegralInRange(0, 40));
  }
  chunk.values.resize(chunk.offsets.back() * item_bytes);
  for (size_t i = 0; i < chunk.values.size(); ++i) chunk.values[i] = uint8_t(i * 7 + rows);
  for (size_t i = 0; i < chunk.dense.size(); ++i) chunk.dense[i] = uint8_t(i * 5 + rows);
  if (input.ConsumeBool()) {
    int64_t& offset = chunk.offsets[input.ConsumeIntegralInRange<size_t>(0, rows)];
    offset = input.ConsumeBool() ? input.ConsumeIntegral<int64_t>()
                                 : offset + input.ConsumeIntegral<int8_t>();
  }
  return chunk;
}

void check_equal(const Memory& found, const std::vector<uint8_t>& wanted) {
  CHECK(found.size() == wanted.size());
  CHECK(wanted.empty() || std::memcmp(found.data(), wanted.data(), wanted.size()) == 0);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  const size_t item_bytes = input.ConsumeIntegralInRange(0, 17);
  std::vector<Chunk> chunks(input.ConsumeIntegralInRange(1, 5));
  std::vector<int64_t> starts = {0};
  std::vector<std::span<const int64_t>> offsets;
  Items dense{{}, item_bytes}, values{{}, item_bytes};
  std::vector<std::pair<const Chunk*, size_t>> places;
  for (Chunk& chunk : chunks) {
    chunk = make_chunk(input, item_bytes);
    for (size_t row = 0; row + 1 < chunk.offsets.size(); ++row) places.emplace_back(&chunk, row);
    starts.push_back(places.size());
    offsets.push_back(chunk.offsets);
    dense.chunks.push_back(chunk.dense);
    values.chunks.push_back(chunk.values);
  }
  std::vector<int64_t> rows(input.ConsumeIntegralInRange(0, 40));
  for (int64_t& row : rows) row = input.ConsumeIntegralInRange<int64_t>(0, starts.back() + 1);
  for (int64_t& row : rows) row = row > starts.back() ? input.ConsumeIntegral<int64_t>() : row;

  std::vector<Memory> taken;
  try {
    Gather gather(starts);
    gather.add_dense(dense);
    gather.add_ragged(offsets, {values});
    taken = gather.take(rows);
  } catch (const DamagedOffsets&) {
    return 0;
  } catch (const std::logic_error&) {
    return 0;
  }
  if (item_bytes == 0) return 0;
  std::vector<uint8_t> wanted_dense, wanted_values;
  for (const int64_t row : rows) {
    const auto [chunk, index] = places.at(row);
    for (size_t i = 0; i < item_bytes; ++i)
      wanted_dense.push_back(chunk->dense.at(index * item_bytes + i));
    CHECK(chunk->offsets[index] <= chunk->offsets[index + 1]);
    for (size_t i = chunk->offsets[index] * item_bytes; i < chunk->offsets[index + 1] * item_bytes;
         ++i) {
      wanted_values.push_back(chunk->values.at(i));
    }
  }
  check_equal(taken.at(0), wanted_dense);
  check_equal(taken.at(2), wanted_values);
  return 0;
}
