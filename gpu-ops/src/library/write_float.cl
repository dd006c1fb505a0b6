// Floats as Arrow writes them: the fewest digits that read back as the same float, and of those the
// nearest. The method is Burger and Dybvig's, with exact arithmetic. Follows float.cl and conversions.cl.

// Enough for the least float's unit, which is 2^1076.
#define MOST_WORDS 36

// Whole numbers of `words` words each. `rest / unit` is what the digits so far leave of the float, and
// `slack / unit` is half the way to the float below.
typedef struct {
    uint rest[MOST_WORDS], slack[MOST_WORDS], unit[MOST_WORDS];
    uint words;
} expansion;

// Sets `number` to `value * 2^shift`.
void set_shifted(uint* number, const uint words, const ulong value, const int shift) {
    ROLLED for (uint i = 0; i < words; i++) {
        const int below = 32 * (int)i - shift;
        number[i] = below <= -32 || below >= 64 ? 0 : below < 0 ? value << -below : value >> below;
    }
}

// Sets `number` to `factor * number - times * other`.
void scale_and_subtract(uint* number, const uint words, const long factor, const long times, const uint* other) {
    long carry = 0;
    ROLLED for (uint i = 0; i < words; i++, carry >>= 32) {
        carry += factor * number[i] - times * other[i];
        number[i] = carry;
    }
}

// The sign of `rests * rest + slacks * slack - units * unit`.
SHARED int sign_of_sum(const expansion* it, const long rests, const long slacks, const long units) {
    long carry = 0;
    uint bits = 0;
    ROLLED for (uint i = 0; i < it->words; i++, carry >>= 32) {
        carry += rests * it->rest[i] + slacks * it->slack[i] - units * it->unit[i];
        bits |= (uint)carry;
    }
    return carry < 0 ? -1 : carry || bits;
}

SHARED void move_point_right(expansion* it) {
    scale_and_subtract(it->rest, it->words, 10, 0, it->rest);
    scale_and_subtract(it->slack, it->words, 10, 0, it->slack);
}

SHARED void move_point_left(expansion* it) { scale_and_subtract(it->unit, it->words, 10, 0, it->unit); }

// The number 0.digits * 10^point.
typedef struct {
    ulong digits;
    int count, point;
} decimal_form;

// Of `mantissa * 2^exponent`, which is not zero. The float above is `reach` times as far as that below.
decimal_form shortest_form(const ulong mantissa, const int exponent, const int reach) {
    expansion it;
    it.words = (abs(exponent) + 64) / 32 + 1;
    set_shifted(it.rest, it.words, mantissa, max(exponent, 0) + 2);
    set_shifted(it.slack, it.words, 2 / reach, max(exponent, 0));
    set_shifted(it.unit, it.words, 1, max(-exponent, 0) + 2);

    // A number half way to a neighbour is read as the float whose mantissa is even.
    const int least = mantissa & 1;
    // The factor is log10(2). The estimate is right, or one too low.
    decimal_form form = {0, 0, ((exponent + 63 - (int)clz(mantissa)) * 78913 >> 18) + 1};
    ROLLED for (int i = 0; i < form.point; i++) move_point_left(&it);
    ROLLED for (int i = 0; i > form.point; i--) move_point_right(&it);
    if (sign_of_sum(&it, 1, reach, 1) >= least) {
        move_point_left(&it);
        form.point++;
    }

    bool may_round_down = false, may_round_up = false;
    ROLLED for (; !may_round_down && !may_round_up; form.count++) {
        move_point_right(&it);
        int digit = 0;
        ROLLED for (int step = 8; step > 0; step /= 2) {
            if (sign_of_sum(&it, 1, 0, digit + step) >= 0) digit += step;
        }
        scale_and_subtract(it.rest, it.words, 1, digit, it.unit);
        form.digits = 10 * form.digits + digit;
        may_round_down = sign_of_sum(&it, -1, 1, 0) >= least;
        may_round_up = sign_of_sum(&it, 1, reach, 1) >= least;
    }
    // A tie goes to the even digit.
    const bool is_nearer_up = sign_of_sum(&it, 2, 0, 1) + (int)(form.digits & 1) > 0;
    form.digits += may_round_up && (!may_round_down || is_nearer_up);
    return form;
}

ulong put_word(global uchar* out, ulong at, const uchar3 word) {
    return put_byte(out, put_byte(out, put_byte(out, at, word.x), word.y), word.z);
}

SHARED ulong float_as_text(global uchar* out, const double number, const uint is_single) {
    if (isnan(number)) return put_word(out, 0, (uchar3)('N', 'a', 'N'));
    ulong at = as_long(number) < 0 ? put_byte(out, 0, '-') : 0;
    if (isinf(number)) return put_word(out, at, (uchar3)('i', 'n', 'f'));
    if (number == 0.0) return put_word(out, at, (uchar3)('0', '.', '0'));

    const int biased = as_ulong(number) >> 52 & 0x7FF, of_double = max(biased, 1) - 1075;
    const int precision = is_single ? 24 : 53, lowest = is_single ? -149 : -1074;
    const int exponent = max(of_double + 53 - precision, lowest);
    const ulong mantissa = (as_ulong(number) << 12 >> 12 | (ulong)(biased != 0) << 52) >> (exponent - of_double);
    const bool starts_binade = mantissa == 1UL << (precision - 1) && exponent > lowest;
    decimal_form form = shortest_form(mantissa, exponent, starts_binade ? 2 : 1);

    if (is_single ? form.point <= -6 || form.point > 13 : form.point <= -5 || form.point > 16) {
        at = put_byte(out, put_digits(out, at, WIDE(form.digits), 1, form.count - 1), 'e');
        if (form.point < 1) at = put_byte(out, at, '-');
        return put_digits(out, at, WIDE(abs(form.point - 1)), 1, 0);
    }
    // A digit follows the point, if only a zero.
    ROLLED for (; form.count <= form.point; form.count++) form.digits *= 10;
    return put_digits(out, at, WIDE(form.digits), form.count - form.point + 1, form.count - form.point);
}
