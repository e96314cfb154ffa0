// PaddleRec's lines of `slot:value` tokens.
#pragma once

#include <memory>
#include <optional>

#include "scan/scanner.h"

namespace feedline {

inline constexpr size_t kMostSlots = 10'000;

struct ListedSlot {
  std::string name;
  bool dense;
  size_t width;  // 0 for a ragged column
};

struct SlotsOptions {
  std::vector<ListedSlot> listed;  // if there are none, every slot that is found
  std::optional<uint64_t> fill;
  bool value_first = false;
  bool counted = false;
};

std::unique_ptr<Scanner> slots_scanner(Type real, Type id, SlotsOptions options);

}  // namespace feedline
