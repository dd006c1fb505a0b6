// The frames of packed values, which column/nested.rs describes. Follows text.cl and made.cl.

#define HEADER_BYTES 5

// The bytes of the frame at `at`, whose value has a length.
ulong frame_size(const text packed, const uint at) { return HEADER_BYTES + (uint)text_word(packed, at + 1); }

wide framed_wide(const text packed, const uint at) {
    return (wide)(text_word(packed, at + 1), text_word(packed, at + 9));
}

// Writes the frame of a number that has `width` bytes.
ulong put_frame(global uchar* out, const wide bits, const bool is_valid, const uint width) {
    if (out) out[0] = is_valid;
    ROLLED for (uint i = 0; out && i < width; i++) out[1 + i] = is_valid ? (i < 8 ? bits.x : bits.y) >> i % 8 * 8 : 0;
    return 1 + width;
}
