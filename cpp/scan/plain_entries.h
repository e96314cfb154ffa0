// `id:value` tokens with AVX2, where the processor has it.
#pragma once

#include "scan/column.h"

namespace feedline {

// Reads entries up to `end`, or up to the first that is at all unusual, and returns where it
// stopped.  Whatever it reads, the portable code would read the same.
using PlainEntries = const char* (*)(const char* at, const char* end, Column* fields, Column& ids,
                                     Column& values);

// Null where there is no vector code, or where it is turned off.
PlainEntries plain_entries(Type real, Type id, bool fields);

}  // namespace feedline
