// NumPy arrays as spans and back. For the bindings alone: kernels know nothing of Python.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <span>
#include <utility>
#include <vector>

#include "memory.h"

namespace feedline {

namespace nb = nanobind;

// A flat, contiguous array. Bind it with `.noconvert()`, so that it is never silently copied.
template <class T>
using Flat = nb::ndarray<nb::numpy, T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

template <class T>
std::span<T> span_of(const Flat<T>& array) {
  return {array.data(), array.size()};
}

template <class T>
std::vector<std::span<T>> spans_of(const std::vector<Flat<T>>& arrays) {
  std::vector<std::span<T>> spans;
  for (const Flat<T>& array : arrays) spans.push_back(span_of(array));
  return spans;
}

// An array that owns `owner`: Memory, a vector, or anything else with data() and size().
template <class T, class Owner>
Flat<T> to_numpy(Owner owner) {
  auto kept = std::make_unique<Owner>(std::move(owner));
  nb::capsule capsule(kept.get(), [](void* data) noexcept { delete static_cast<Owner*>(data); });
  Owner* held = kept.release();
  const size_t count = held->size() * sizeof(*held->data()) / sizeof(T);
  return Flat<T>(reinterpret_cast<T*>(held->data()), {count}, capsule);
}

}  // namespace feedline
