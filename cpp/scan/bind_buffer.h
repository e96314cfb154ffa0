// Hands what a scanner has written to NumPy, without a copy. For the bindings alone.
#pragma once

#include "arrays.h"
#include "scan/buffer.h"

namespace feedline {

inline Flat<uint8_t> take_bytes(Buffer& buffer) {
  using Owner = std::shared_ptr<std::byte>;
  const size_t bytes = buffer.size();
  auto* owner = new Owner(buffer.take());
  nb::capsule capsule(owner, [](void* data) noexcept { delete static_cast<Owner*>(data); });
  return Flat<uint8_t>(owner->get(), {bytes}, capsule);
}

}  // namespace feedline
