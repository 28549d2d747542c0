// Expands counters.def with the includer's macros, and undefines them. Private to this folder.
#ifndef COUNTER
#define COUNTER(...)
#endif
#ifndef GAUGE
#define GAUGE(...)
#endif
#ifndef PROBE
#define PROBE(...)
#endif
#ifndef STATE
#define STATE(...)
#endif
#ifndef QUEUE
#define QUEUE(...)
#endif

#include "counters.def"

#undef COUNTER
#undef GAUGE
#undef PROBE
#undef STATE
#undef QUEUE
