// MD5, as in RFC 1321. Follows text.cl.

// The first 32 bits of the fraction of |sin(i + 1)|.
constant uint MD5_SINES[64] = {
    0xD76AA478, 0xE8C7B756, 0x242070DB, 0xC1BDCEEE, 0xF57C0FAF, 0x4787C62A, 0xA8304613, 0xFD469501,
    0x698098D8, 0x8B44F7AF, 0xFFFF5BB1, 0x895CD7BE, 0x6B901122, 0xFD987193, 0xA679438E, 0x49B40821,
    0xF61E2562, 0xC040B340, 0x265E5A51, 0xE9B6C7AA, 0xD62F105D, 0x02441453, 0xD8A1E681, 0xE7D3FBC8,
    0x21E1CDE6, 0xC33707D6, 0xF4D50D87, 0x455A14ED, 0xA9E3E905, 0xFCEFA3F8, 0x676F02D9, 0x8D2A4C8A,
    0xFFFA3942, 0x8771F681, 0x6D9D6122, 0xFDE5380C, 0xA4BEEA44, 0x4BDECFA9, 0xF6BB4B60, 0xBEBFBC70,
    0x289B7EC6, 0xEAA127FA, 0xD4EF3085, 0x04881D05, 0xD9D4D039, 0xE6DB99E5, 0x1FA27CF8, 0xC4AC5665,
    0xF4292244, 0x432AFF97, 0xAB9423A7, 0xFC93A039, 0x655B59C3, 0x8F0CCC92, 0xFFEFF47D, 0x85845DD1,
    0x6FA87E4F, 0xFE2CE6E0, 0xA3014314, 0x4E0811A1, 0xF7537E82, 0xBD3AF235, 0x2AD7D2BB, 0xEB86D391,
};
constant uint MD5_SHIFTS[16] = {7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21};

// The four bytes from `at` on of the padded message: the string, a set bit, zeros, and the string's length in
// bits, which is the last eight bytes of a block of 64. A string is too short to need the upper four.
uint md5_word(const text string, const uint at) {
    if (at == (string.length + 8) / 64 * 64 + 56) return string.length * 8;
    const uint left = string.length - at;
    return (uint)text_word(string, at) | (left < 4 ? 0x80u << 8 * left : 0);
}

// Writes the digest's 32 hexadecimal digits, unless `out` is 0.
SHARED ulong text_md5(global uchar* out, const text string) {
    if (!out) return 32;
    uint4 digest = (uint4)(0x67452301u, 0xEFCDAB89u, 0x98BADCFEu, 0x10325476u);
    ROLLED for (uint block = 0; block <= string.length + 8; block += 64) {
        uint4 s = digest;
        ROLLED for (uint i = 0; i < 64; i++) {
            const uint mixed = i < 16   ? bitselect(s.w, s.z, s.y)
                               : i < 32 ? bitselect(s.z, s.y, s.w)
                               : i < 48 ? s.y ^ s.z ^ s.w
                                        : s.z ^ (s.y | ~s.w);
            const uint word = (i < 16 ? i : i < 32 ? 5 * i + 1 : i < 48 ? 3 * i + 5 : 7 * i) % 16;
            const uint sum = s.x + mixed + MD5_SINES[i] + md5_word(string, block + 4 * word);
            s = (uint4)(s.w, s.y + rotate(sum, MD5_SHIFTS[i / 16 * 4 + i % 4]), s.y, s.z);
        }
        digest += s;
    }
    ROLLED for (uint i = 0; i < 32; i++) {
        // A word's lowest byte comes first, and a byte's upper half.
        const uint digit = digest.x >> 4 * (i % 8 ^ 1) & 15;
        out[i] = digit + (digit < 10 ? '0' : 'a' - 10);
        if (i % 8 == 7) digest = digest.yzwx;
    }
    return 32;
}
