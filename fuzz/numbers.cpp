// Reals are what strtod gives, and what is written reads back to the same bits.
#include "scan/numbers.h"

#include <cmath>
#include <string>

#include "check.h"

using namespace feedline;

namespace {

template <class Real>
void check_real(std::string text) {
  text += std::string(1 + kPadding, '\n');
  const char* at = text.data();
  Real value;
  const Parsed parsed = parse_real(at, value);
  if (parsed == Parsed::kNoNumber) return;
  const std::string spelling(text.c_str(), at);
  char* end;
  const auto wanted = static_cast<Real>(std::strtod(spelling.c_str(), &end));
  CHECK(*end == 0);
  CHECK((parsed == Parsed::kTooLarge) ==
        (std::isinf(wanted) && spelling.find_first_of("iI") == spelling.npos));
  if (parsed != Parsed::kOk || std::isnan(wanted)) return;
  CHECK(std::memcmp(&value, &wanted, sizeof value) == 0);

  std::string written(kLongestNumber + 1 + kPadding, '\n');
  const char* written_end = write_number(written.data(), value);
  CHECK(parse_real(at = written.data(), value) == Parsed::kOk && at == written_end);
  CHECK(std::memcmp(&value, &wanted, sizeof value) == 0);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  check_real<float>({data, data + size});
  check_real<double>({data, data + size});
  return 0;
}
