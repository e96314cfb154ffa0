// Memory that a kernel fills and then hands to NumPy.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <new>
#include <span>
#include <utility>

namespace feedline {

// Freed blocks, kept for the next batches. The allocator would give them back to the system, and
// the page faults of a fresh block cost more than filling it.
class Recycler {
 public:
#ifdef __SANITIZE_ADDRESS__
  static constexpr size_t kLargestBlock = 0;  // reuse would hide errors
#else
  static constexpr size_t kLargestBlock = 32 << 20;
#endif
  static constexpr size_t kSmallestBlock = 4096;
  static constexpr size_t kMostKept = 64 << 20;

  // Never destroyed, since arrays may be freed after the static objects.
  static Recycler& shared() {
    static Recycler& recycler = *new Recycler;
    return recycler;
  }

  // There are four sizes of block to each doubling.
  static size_t block_size(size_t bytes) {
    const size_t step = std::bit_floor(bytes) / 4;
    return (bytes + step - 1) / step * step;
  }

  // Neither function waits for the lock, which a thread that a fork left behind may hold.
  void* take(size_t size) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    Block*& first = list_of(size);
    if (!lock || !first) return nullptr;
    kept_ -= size;
    return std::exchange(first, first->next);
  }

  void keep(void* block, size_t size) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return std::free(block);
    if (kept_ + size > kMostKept) clear();  // or sizes out of use would fill it for good
    list_of(size) = new (block) Block{list_of(size)};
    kept_ += size;
  }

 private:
  struct Block {
    Block* next;
  };

  Block*& list_of(size_t size) {
    const int bits = std::bit_width(size);
    return lists_[4 * bits + (size >> (bits - 3)) % 4];
  }

  void clear() {
    for (Block*& first : lists_) {
      while (first) std::free(std::exchange(first, first->next));
    }
    kept_ = 0;
  }

  std::mutex mutex_;
  std::array<Block*, 4 * 32> lists_{};
  size_t kept_ = 0;
};

// Uninitialised bytes, aligned so that JAX and TensorFlow can take them without a copy.
class Memory {
 public:
  Memory() = default;
  explicit Memory(size_t bytes) : data_(allocate(bytes), Free{0}), bytes_(bytes) {}

  // For the arrays of a batch, which are soon freed and wanted again in like sizes.
  static Memory recycled(size_t bytes) {
    if (bytes < Recycler::kSmallestBlock || bytes > Recycler::kLargestBlock) return Memory(bytes);
    const size_t size = Recycler::block_size(bytes);
    void* block = Recycler::shared().take(size);
    Memory memory;
    memory.data_ = {block ? static_cast<std::byte*>(block) : allocate(size), Free{size}};
    memory.bytes_ = bytes;
    return memory;
  }

  std::byte* data() const { return data_.get(); }
  size_t size() const { return bytes_; }

  template <class T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(data()), bytes_ / sizeof(T)};
  }

 private:
  struct Free {
    size_t recycled_size;
    void operator()(std::byte* data) const {
      recycled_size ? Recycler::shared().keep(data, recycled_size) : std::free(data);
    }
  };

  static std::byte* allocate(size_t bytes) {
    void* block = bytes >> 62 ? nullptr : std::aligned_alloc(64, (bytes / 64 + 1) * 64);
    if (!block) throw std::bad_alloc();
    return static_cast<std::byte*>(block);
  }

  std::unique_ptr<std::byte, Free> data_{nullptr, Free{0}};
  size_t bytes_ = 0;
};

}  // namespace feedline
