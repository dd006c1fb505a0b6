// What the kernels that decode Parquet share. A group takes one page. The host has checked where each
// page lies, and nothing that is in it is trusted.

// As `Damage` in `damage.rs`.
enum { BAD_COMPRESSION, BAD_LEVELS, BAD_DELTAS, BAD_LENGTH, BAD_UTF8, BAD_RUNS, BAD_INDEX };

// The first kind of damage is kept, since it may have caused the others.
void report(global uint* damage, const uint kind, const uint chunk) {
    atomic_min(damage, kind << 24 | chunk);
}

// The bytes from `at` to `end`, which hold `count` values of the column chunk with this number.
typedef struct {
    uint at, end, count, chunk;
} Stretch;

// Up to 64 bits from any position. A buffer's padding covers the last word.
ulong load_bits(global const uchar* bytes, const ulong bit, const uint width) {
    global const ulong* words = (global const ulong*)bytes + bit / 64;
    const uint shift = bit % 64;
    ulong bits = words[0] >> shift;
    if (shift + width > 64) bits |= words[1] << (64 - shift);
    return width < 64 ? bits & ((1UL << width) - 1) : bits;
}

// Reads a number of seven bits a byte and moves `at` past it, unless it does not end in time.
bool read_varint(global const uchar* bytes, uint* at, const uint end, ulong* number) {
    *number = 0;
    for (uint shift = 0; shift < 70 && *at < end; shift += 7) {
        const uchar byte = bytes[(*at)++];
        *number |= (ulong)(byte & 127) << shift;
        if (byte < 128) return true;
    }
    return false;
}

// Narrows a stretch to the bytes that its first four count. If there are not that many, to none.
Stretch length_prefixed(global const uchar* bytes, Stretch stretch) {
    const ulong end = stretch.at + 4 + load_bits(bytes, stretch.at * 8UL, 32);
    if (end <= stretch.end) {
        stretch.at += 4;
        stretch.end = end;
    } else {
        stretch.at = stretch.end;
    }
    return stretch;
}
