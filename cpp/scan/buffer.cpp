#include "scan/buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <new>

#include "memory.h"

namespace feedline {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kHugePage = 2 << 20;
constexpr size_t kHugeSlab = 16 << 20;

size_t round_up(size_t bytes, size_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

// Mapped, so that it goes back to the system when freed, and costs nothing until it is touched.
std::shared_ptr<std::byte> map_huge_pages(size_t bytes) {
  const size_t mapped = bytes + kHugePage;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(start, mapped, MADV_HUGEPAGE);
#endif
  const size_t aligned = round_up(reinterpret_cast<uintptr_t>(start), kHugePage);
  return {reinterpret_cast<std::byte*>(aligned), [=](std::byte*) { munmap(start, mapped); }};
}

std::shared_ptr<std::byte> allocate(size_t bytes) {
  auto memory = std::make_shared<Memory>(bytes);
  return {memory, memory->data()};
}

}  // namespace

void Buffer::reserve(size_t bytes) {
  const size_t capacity = round_up(std::max(bytes, size()) + 1, kAlignment);
  move_to(allocate(capacity), capacity);
}

void Buffer::grow(size_t bytes) {
  if (apart_) return reserve(std::max(2 * bytes, last_taken_ + last_taken_ / 8));
  // A half-filled huge page must stay small beside the data, also among thousands of columns.
  huge_ = huge_ || bytes >= kHugePage / 8 || all_taken_ >= 4 * kHugePage;
  const size_t capacity = huge_ ? round_up(std::max(2 * bytes, kHugeSlab), kHugePage)
                                : round_up(std::max(2 * bytes, all_taken_ / 2), kAlignment);
  move_to(huge_ ? map_huge_pages(capacity) : allocate(capacity), capacity);
}

void Buffer::move_to(std::shared_ptr<std::byte> slab, size_t capacity) {
  end_ = std::copy(first_, end_, slab.get());
  slab_ = std::move(slab);
  first_ = slab_.get();
  limit_ = first_ + capacity;
}

std::shared_ptr<std::byte> Buffer::take() {
  if (!slab_) grow(1);
  std::shared_ptr<std::byte> taken(slab_, first_);
  const size_t bytes = round_up(size(), kAlignment);
  all_taken_ += last_taken_ = bytes;
  first_ = end_ = first_ + bytes;
  // The next block is likely as large. Moving now spares copying half of it later.
  if (apart_ || static_cast<size_t>(limit_ - end_) < bytes) limit_ = end_;
  return taken;
}

}  // namespace feedline
