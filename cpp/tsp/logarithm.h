// The natural logarithm from + - * / alone. The C library's last bit differs between machines.
#pragma once

#include <cmath>

namespace feedline::tsp {

// Needs a finite x above 0. Generated datasets depend on every step here.
inline double logarithm(double x) {
  int exponent;
  double fraction = std::frexp(x, &exponent);
  if (fraction < 0.7) fraction *= 2, --exponent;
  const double z = (fraction - 1) / (fraction + 1);  // the fraction's logarithm is 2 artanh z
  double series = 0;
  for (int odd = 15; odd > 0; odd -= 2) series = series * (z * z) + 1.0 / odd;
  return 2 * z * series + exponent * 0.6931471805599453;
}

}  // namespace feedline::tsp
