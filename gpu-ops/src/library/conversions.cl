// Casts to and from strings, as Arrow makes them. Follows wide.cl, date.cl and text.cl.

ulong put_byte(global uchar* out, const ulong at, const uchar byte) {
    if (out) out[at] = byte;
    return at + 1;
}

// Puts at least `fewest` digits at `at`, with a point before the last `scale`, and returns where they end.
SHARED ulong put_digits(global uchar* out, const ulong at, wide magnitude, const uint fewest, const uint scale) {
    // Dividing 128 bits is slow, so that is done once for every 18 digits.
    uchar digits[54];
    uint count = 0;
    while (magnitude.y) {
        const ulong4 parts = wide_long_division(magnitude, WIDE(1000000000000000000L));
        ulong low = parts.z;
        ROLLED for (uint i = 0; i < 18; i++, low /= 10) digits[count++] = low % 10;
        magnitude = parts.lo;
    }
    ROLLED for (ulong low = magnitude.x; low || count < fewest; low /= 10) digits[count++] = low % 10;
    ulong end = at;
    ROLLED for (; count > 0; count--) {
        if (count == scale) end = put_byte(out, end, '.');
        end = put_byte(out, end, '0' + digits[count - 1]);
    }
    return end;
}

ulong number_as_text(global uchar* out, const wide number, const uint fewest, const uint scale) {
    const ulong at = wide_is_negative(number) ? put_byte(out, 0, '-') : 0;
    return put_digits(out, at, wide_magnitude(number), fewest, scale);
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
    ROLLED for (; at < end; at++) {
        const uint digit = string.bytes[at] - '0';
        if (digit > 9 || number.y) return refused;
        number = wide_add(wide_multiply(number, WIDE(10)), WIDE(digit));
    }
    return wide_negate_if(is_negative, number);
}

// Each read_* function takes only the plainest form, and clears `is_plain` at anything else. Each parse_*
// function gives its type's lowest value then.

// The number that `count` digits from `at` on make, if that is from `least` to `most`. Otherwise `least`.
int read_field(const text string, const uint at, const uint count, const int least, const int most, bool* is_plain) {
    int number = 0;
    ROLLED for (uint i = at; i < at + count; i++) {
        const uint digit = i < string.length ? string.bytes[i] - '0' : 10;
        if (digit > 9) *is_plain = false;
        number = number * 10 + digit % 10;
    }
    if (number >= least && number <= most) return number;
    *is_plain = false;
    return least;
}

bool has_byte(const text string, const uint at, const uchar byte) {
    return at < string.length && string.bytes[at] == byte;
}

// 2024-02-29, which must be all of the string if it `stands_alone`.
SHARED int read_date(const text string, const bool stands_alone, bool* is_plain) {
    if (!has_byte(string, 4, '-') || !has_byte(string, 7, '-') || (stands_alone && string.length != 10)) *is_plain = false;
    const int month = 12 * read_field(string, 0, 4, 0, 9999, is_plain) + read_field(string, 5, 2, 1, 12, is_plain) - 1;
    const int first = first_of_month(month);
    return first + read_field(string, 8, 2, 1, first_of_month(month + 1) - first, is_plain) - 1;
}

int parse_date(const text string) {
    bool is_plain = true;
    const int days = read_date(string, true, &is_plain);
    return is_plain ? days : INT_MIN;
}

// A date, or 2024-02-29T23:59:59.5 with a space or the T, as nanoseconds.
long read_timestamp(const text string, bool* is_plain) {
    const int days = read_date(string, false, is_plain);
    long nanoseconds = 0;
    if (string.length > 10) {
        if (!has_byte(string, 10, 'T') && !has_byte(string, 10, ' ')) *is_plain = false;
        if (!has_byte(string, 13, ':') || !has_byte(string, 16, ':')) *is_plain = false;
        const int minutes = 60 * read_field(string, 11, 2, 0, 23, is_plain) + read_field(string, 14, 2, 0, 59, is_plain);
        nanoseconds = (60 * minutes + read_field(string, 17, 2, 0, 59, is_plain)) * 1000000000L;
    }
    if (string.length > 19) {
        if (!has_byte(string, 19, '.') || string.length == 20 || string.length > 29) *is_plain = false;
        ROLLED for (uint at = 20, worth = 100000000; at < string.length && worth > 0; at++, worth /= 10) {
            nanoseconds += worth * read_field(string, at, 1, 0, 9, is_plain);
        }
    }
    // Nanoseconds count 106,751 whole days either way.
    if (abs(days) < 106751) return days * 86400000000000L + nanoseconds;
    *is_plain = false;
    return 0;
}

long parse_timestamp(const text string) {
    bool is_plain = true;
    const long nanoseconds = read_timestamp(string, &is_plain);
    return is_plain ? nanoseconds : LONG_MIN;
}

typedef struct {
    long sign, digits, divisor;
} plain_number;

// -12.50, with at most 18 digits.
SHARED plain_number read_number(const text string, bool* is_plain) {
    plain_number number = {has_byte(string, 0, '-') ? -1 : 1, 0, 1};
    const uint first = number.sign < 0;
    uint point = NO_ROW, count = 0;
    ROLLED for (uint at = first; at < string.length && *is_plain; at++) {
        if (string.bytes[at] == '.' && point == NO_ROW && at > first && at + 1 < string.length) {
            point = at;
        } else if (++count <= 18) {
            number.digits = number.digits * 10 + read_field(string, at, 1, 0, 9, is_plain);
            if (at > point) number.divisor *= 10;
        }
    }
    if (count == 0 || count > 18) *is_plain = false;
    return number;
}

// With a scale of 18.
wide parse_decimal(const text string) {
    bool is_plain = true;
    const plain_number number = read_number(string, &is_plain);
    if (!is_plain) return (wide)(0, 1UL << 63);
    return wide_multiply(WIDE(number.sign * number.digits), WIDE(1000000000000000000L / number.divisor));
}

bool is_utf8(const text bytes) {
    ROLLED for (uint at = 0, width; at < bytes.length; at += width) {
        const uint first = bytes.bytes[at];
        width = first < 0x80 ? 1 : clz(~first << 24);
        if (first < 0x80) continue;
        if (width < 2 || width > 4 || width > bytes.length - at) return false;
        uint character = first & 0x7F >> width;
        ROLLED for (uint i = 1; i < width; i++) {
            if ((bytes.bytes[at + i] & 0xC0) != 0x80) return false;
            character = character << 6 | bytes.bytes[at + i] & 0x3F;
        }
        const uint least = width == 2 ? 0x80 : width == 3 ? 0x800 : 0x10000;
        if (character < least || character > 0x10FFFF || character >> 11 == 0x1B) return false;
    }
    return true;
}
