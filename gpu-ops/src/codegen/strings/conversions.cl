// Casts to and from strings, as Arrow makes them. Follows wide.cl, date.cl and text.cl.

ulong put_byte(global uchar* out, const ulong at, const uchar byte) {
    if (out) out[at] = byte;
    return at + 1;
}

// Puts at least `fewest` digits at `at`, with a point before the last `scale`, and returns where they end.
ulong put_digits(global uchar* out, const ulong at, wide magnitude, const uint fewest, const uint scale) {
    // Dividing 128 bits is slow, so that is done once for every 18 digits.
    uchar digits[54];
    uint count = 0;
    while (magnitude.y) {
        const ulong4 parts = wide_long_division(magnitude, WIDE(1000000000000000000L));
        ulong low = parts.z;
        for (uint i = 0; i < 18; i++, low /= 10) digits[count++] = low % 10;
        magnitude = parts.lo;
    }
    for (ulong low = magnitude.x; low || count < fewest; low /= 10) digits[count++] = low % 10;
    ulong end = at;
    for (; count > 0; count--) {
        if (count == scale) end = put_byte(out, end, '.');
        end = put_byte(out, end, '0' + digits[count - 1]);
    }
    return end;
}

ulong number_as_text(global uchar* out, const wide number, const uint scale) {
    const ulong at = wide_is_negative(number) ? put_byte(out, 0, '-') : 0;
    return put_digits(out, at, wide_magnitude(number), scale + 1, scale);
}

ulong date_as_text(global uchar* out, const int days) {
    const calendar_date date = civil_date(days);
    ulong at = date.year < 0 || date.year > 9999 ? put_byte(out, 0, date.year < 0 ? '-' : '+') : 0;
    at = put_digits(out, at, WIDE(abs(date.year)), 4, 0);
    at = put_digits(out, put_byte(out, at, '-'), WIDE(date.month), 2, 0);
    return put_digits(out, put_byte(out, at, '-'), WIDE(date.day), 2, 0);
}

bool is_ascii_space(const uchar byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r' && byte != '\v'); }

// Anything but an integer between spaces gives a number that fits no integer type.
wide text_as_integer(const text string) {
    const wide refused = (wide)(0, 2);
    uint at = 0, end = string.length;
    while (end > 0 && is_ascii_space(string.bytes[end - 1])) end--;
    while (at < end && is_ascii_space(string.bytes[at])) at++;
    const bool is_negative = at < end && string.bytes[at] == '-';
    at += is_negative || (at < end && string.bytes[at] == '+');
    if (at == end) return refused;
    wide number = WIDE(0);
    for (; at < end; at++) {
        const uint digit = string.bytes[at] - '0';
        if (digit > 9 || number.y) return refused;
        number = wide_add(wide_multiply(number, WIDE(10)), WIDE(digit));
    }
    return wide_negate_if(is_negative, number);
}

bool is_utf8(const text bytes) {
    for (uint at = 0, width; at < bytes.length; at += width) {
        const uint first = bytes.bytes[at];
        width = first < 0x80 ? 1 : clz(~first << 24);
        if (first < 0x80) continue;
        if (width < 2 || width > 4 || width > bytes.length - at) return false;
        uint character = first & 0x7F >> width;
        for (uint i = 1; i < width; i++) {
            if ((bytes.bytes[at + i] & 0xC0) != 0x80) return false;
            character = character << 6 | bytes.bytes[at + i] & 0x3F;
        }
        const uint least = width == 2 ? 0x80 : width == 3 ? 0x800 : 0x10000;
        if (character < least || character > 0x10FFFF || character >> 11 == 0x1B) return false;
    }
    return true;
}
