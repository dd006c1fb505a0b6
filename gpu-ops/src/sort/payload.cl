// The columns that a sort moves: the first `columns` of four. A radix pass adds each column's shift to its values.

#define COLUMN(n) global const uchar* from##n, global uchar* to##n, const uint width##n, const ulong shift##n
#define PAYLOAD const uint columns, COLUMN(0), COLUMN(1), COLUMN(2), COLUMN(3)
#define PICK(name, n) (n == 0 ? name##0 : n == 1 ? name##1 : n == 2 ? name##2 : name##3)

// Has `action` work with the unsigned type of this many bytes. There is no `else`, since PoCL 5 crashes
// on such a chain between the barriers of a loop.
#define FOR_WIDTH(width, action) \
    { if (width == 4) action(uint) if (width == 8) action(ulong) if (width == 2) action(ushort) if (width == 1) action(uchar) }
