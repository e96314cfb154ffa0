// Growing output that is handed over without a copy.
#pragma once

#include <cstddef>
#include <cstring>
#include <memory>

namespace feedline {

// Block after block is written into the same slab, which their arrays then own together. So a
// long file gets huge pages, and far fewer page faults, while a short one gets little memory.
class Buffer {
 public:
  std::byte* data() const { return first_; }
  size_t size() const { return end_ - first_; }

  // Room for `bytes` more at the end, which `advance` then adds.
  std::byte* room(size_t bytes) {
    if (static_cast<size_t>(limit_ - end_) < bytes) [[unlikely]] {
      grow(size() + bytes);
    }
    return end_;
  }
  // For a buffer that is filled once: room for `bytes` in all, and no more.
  void reserve(size_t bytes);
  void advance(size_t bytes) { end_ += bytes; }
  void shrink_to(size_t bytes) { end_ = first_ + bytes; }

  // For blocks that are soon dropped. Each then has memory of its own, since slabs that many
  // threads fill side by side would all stay alive.
  void keep_blocks_apart() { apart_ = true; }

  // Gives away what was written, and starts anew.
  std::shared_ptr<std::byte> take();

 private:
  void grow(size_t bytes);
  void move_to(std::shared_ptr<std::byte> slab, size_t capacity);

  std::shared_ptr<std::byte> slab_;
  std::byte* first_ = nullptr;
  std::byte* end_ = nullptr;
  std::byte* limit_ = nullptr;
  size_t all_taken_ = 0;
  size_t last_taken_ = 0;
  bool huge_ = false;
  bool apart_ = false;
};

}  // namespace feedline
