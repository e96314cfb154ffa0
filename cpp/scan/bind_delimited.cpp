#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "scan/criteo.h"
#include "scan/orders.h"

using namespace feedline;
using namespace nb::literals;

void bind_csv(nb::module_& m);

void bind_delimited(nb::module_& m) {
  m.def("criteo_scanner", criteo_scanner, "real"_a, "id"_a, "delimiter"_a, "fields"_a);
  m.def("orders_scanner", orders_scanner, "real"_a, "id"_a, "delimiter"_a, "items"_a,
        "doubt_points"_a);
  bind_csv(m);
}
