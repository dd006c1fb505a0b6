// What every program starts with.

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

// The time to compile the interpreter grows with the square of its length. So in it, a long function that
// several operations call is SHARED, and a loop that gains little by being unrolled stays ROLLED.
#ifdef INTERPRETER
#define SHARED __attribute__((noinline))
#define ROLLED _Pragma("unroll 1")
#else
#define SHARED
#define ROLLED
#endif

// A row-wise kernel's first two arguments are the rows of this launch.
#define ROWS const uint first_row, const uint end_row
#define FOR_EACH_ROW(row) \
    for (uint row = first_row + get_global_id(0); row < end_row; row += get_global_size(0))

// The same in two loops, where a work-item takes `rows` neighbouring rows at a time.
#define FOR_EACH_FIRST(first, rows) \
    for (uint first = first_row + get_global_id(0) * rows; first < end_row; first += get_global_size(0) * rows)
#define FOR_EACH_NEIGHBOUR(row, first, rows) \
    _Pragma("unroll 1") for (uint row = first; row < min(first + rows, end_row); row++)

// Shares a loop among the work-items of a group.
#define FOR_EACH_IN_GROUP(i, count) for (uint i = get_local_id(0); i < (count); i += GROUP_SIZE)

// A chunk has fewer than 2^31 rows, so this is never a row's number.
#define NO_ROW 0xFFFFFFFFu
// A place that is safe to read, even for NO_ROW, so that the load needs no branch.
#define OR_FIRST(row) ((row) == NO_ROW ? 0 : (row))

#define GET_BIT(bits, i) (((bits)[(i) >> 5] >> ((i) & 31)) & 1)
#define SET_BIT(bits, i) atomic_or(&(bits)[(i) >> 5], 1u << ((i) & 31))
#define CLEAR_BIT(bits, i) atomic_and(&(bits)[(i) >> 5], ~(1u << ((i) & 31)))

// Reads a word that others may be changing atomically, where a stale value is harmless because an
// atomic operation has the last say. OpenCL 1.2 has no atomic load. A volatile one of an aligned word
// is what devices make of OpenCL 2's relaxed load, and unlike an atomic operation it does not queue
// the rows of a frequent key. A race detector cannot know that, so for one it is a real atomic.
#ifdef ATOMIC_PEEKS
#define PEEK(word) atomic_or(word, 0u)
#define PEEK_LOCAL(word) atomic_or(word, 0u)
#define PEEK_LONG(word) atom_add(word, 0UL)
#else
#define PEEK(word) (*(volatile global uint*)(word))
#define PEEK_LOCAL(word) (*(volatile local uint*)(word))
#define PEEK_LONG(word) (*(volatile global ulong*)(word))
#endif

// Sets a flag that many work-items may set. Stores to one place queue up, and loads do not. A stale zero
// only repeats the store, but a race detector cannot know that.
#ifdef ATOMIC_PEEKS
#define MARK(flag) flag = 1
#else
#define MARK(flag) if (!flag) flag = 1
#endif

// Sets a bit, and says whether it was clear.
#define CLAIM_BIT(bits, i) (!((PEEK(&(bits)[(i) >> 5]) >> ((i) & 31)) & 1) && !((SET_BIT(bits, i) >> ((i) & 31)) & 1))

// A 128-bit two's complement integer: x is the low half and y the high.
typedef ulong2 wide;
#define WIDE(narrow) ((wide)((ulong)(long)(narrow), (ulong)((long)(narrow) >> 63)))

// A string is a span of its column's heap: the start in the upper 36 bits, the length below.
#define SPAN_LENGTH_BITS 28
#define SPAN(start, length) ((ulong)(start) << SPAN_LENGTH_BITS | (length))
#define SPAN_START(span) ((ulong)(span) >> SPAN_LENGTH_BITS)
#define SPAN_LENGTH(span) ((uint)(span) & ((1u << SPAN_LENGTH_BITS) - 1))
