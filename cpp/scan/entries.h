// Lines of a label and sparse entries: libsvm, libffm and iPinYou.
#pragma once

#include <memory>
#include <optional>

#include "scan/scanner.h"

namespace feedline {

// In an indented line, "1:0.25" may be a label and its weight, or the entry of a row without one.
enum class IndentedWeights { kRefused, kAllowed, kOnAllRows };

// The rows of a matrix have no labels, and an empty line may be one of them.
enum class Matrix { kNo, kFilledRows, kAnyRows };

struct LibsvmOptions {
  Type label = Type::kFloat32;  // of single labels
  bool multilabel = false;
  bool binary = false;
  // How many there are, where a header says so.
  std::optional<uint64_t> features;
  std::optional<uint64_t> labels;
  IndentedWeights indented_weights = IndentedWeights::kAllowed;
  Matrix matrix = Matrix::kNo;
};

std::unique_ptr<Scanner> libsvm_scanner(Type real, Type id, LibsvmOptions options);
std::unique_ptr<Scanner> libffm_scanner(Type real, Type id);
std::unique_ptr<Scanner> ipinyou_scanner(Type real, Type id);

}  // namespace feedline
