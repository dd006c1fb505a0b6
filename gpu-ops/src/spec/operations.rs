//! Every operation of a kernel, defined once. The fused kernels' statements and the cases of the
//! interpreter's `switch` are both made from this table.

use super::{Definition, Kind, Library, Takes, Type};

const T: Takes = Takes::Varying(None);
const BOOL: Takes = Takes::Varying(Some(Type::Bool));
const INT: Takes = Takes::Varying(Some(Type::Int));
const UINT: Takes = Takes::Varying(Some(Type::Uint));
const LONG: Takes = Takes::Varying(Some(Type::Long));
const WIDE: Takes = Takes::Varying(Some(Type::Wide));
const DOUBLE: Takes = Takes::Varying(Some(Type::Double));
const TEXT: Takes = Takes::Varying(Some(Type::Text));

const FIXED_T: Takes = Takes::Uniform(None);
const FIXED_UINT: Takes = Takes::Uniform(Some(Type::Uint));
const FIXED_LONG: Takes = Takes::Uniform(Some(Type::Long));

const BYTES: Takes = Takes::Reads("uchar");
const WORDS: Takes = Takes::Reads("uint");
const OUT_BYTES: Takes = Takes::Writes("uchar");
const OUT_WORDS: Takes = Takes::Writes("uint");

use Takes::{Reads, Writes};

macro_rules! optional {
    () => {
        None
    };
    ($value:expr) => {
        Some($value)
    };
}

macro_rules! operations {
    ($($kind:ident $(in $library:ident)? { $($operations:tt)* })*) => {
        operations!(@table $(($kind, optional!($(Library::$library)?)) { $($operations)* })*);
    };
    (@table $(($kind:ident, $library:expr) {
        $($(#[$doc:meta])* $name:ident($($operand:expr),*) $(-> $result:ident)? = $code:literal;)*
    })*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Opcode {
            $($($(#[$doc])* $name,)*)*
        }

        impl Opcode {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            pub fn definition(self) -> &'static Definition {
                const DEFINITIONS: &[Definition] = &[$($(Definition {
                    kind: Kind::$kind,
                    library: $library,
                    operands: &[$($operand),*],
                    result: optional!($($result)?),
                    code: $code,
                },)*)*];
                &DEFINITIONS[self as usize]
            }
        }
    };
}

operations! {
    // Integers. Range analysis picks a type that holds the result.
    Total {
        Add(T, T) -> T = "{0} + {1}";
        Subtract(T, T) -> T = "{0} - {1}";
        Multiply(T, T) -> T = "{0} * {1}";
        /// How far a value is above a base, which may take all of the type's bits.
        Offset(T, FIXED_T) -> T = "(ulong){0} - (ulong){1}";
        /// Adds a key's place, times its stride, to a slot.
        AddPlace(UINT, UINT, FIXED_UINT) -> UINT = "{0} * {2} + {1}";
        Least(T, T) -> T = "min({0}, {1})";
        Greatest(T, T) -> T = "max({0}, {1})";
        And(T, T) -> T = "{0} & {1}";
        Or(T, T) -> T = "{0} | {1}";
        Xor(T, T) -> T = "{0} ^ {1}";
        ShiftLeft(LONG, INT) -> LONG = "{0} << {1}";
        ShiftRight(LONG, INT) -> LONG = "{0} >> {1}";
        ShiftRightUnsigned(LONG, INT) -> LONG = "(ulong){0} >> {1}";
        /// Replaces so many of the highest bits by the next.
        ExtendSign(LONG, FIXED_UINT) -> LONG = "{0} << {1} >> {1}";
        LowWord(LONG) -> UINT = "{0}";
        HighWord(LONG) -> UINT = "{0} >> 32";
        Not(BOOL) -> BOOL = "!{0}";
        Both(BOOL, BOOL) -> BOOL = "{0} & {1}";
        Either(BOOL, BOOL) -> BOOL = "{0} | {1}";
        Equal(T, T) -> BOOL = "{0} == {1}";
        Less(T, T) -> BOOL = "{0} < {1}";
        LessOrEqual(T, T) -> BOOL = "{0} <= {1}";
        Between(T, FIXED_T, FIXED_T) -> BOOL = "({0} >= {1}) & ({0} <= {2})";
        /// The offset of a key from the low end of a range, or `NO_ROW` outside it.
        SlotBetween(T, FIXED_T, FIXED_T) -> UINT = "({0} >= {1}) & ({0} <= {2}) ? (uint){0} - (uint){1} : NO_ROW";
        Select(BOOL, T, T) -> T = "{0} ? {1} : {2}";
        SpanLength(LONG) -> INT = "SPAN_LENGTH({0})";
    }
    Partial {
        Divide(T, T) -> T = "{0} / {1}";
        Remainder(T, T) -> T = "{0} % {1}";
    }

    // Columns. A load adds the column's base to what it stores, and a store subtracts that.
    Read {
        Load1(UINT, FIXED_T, BYTES) -> T = "{1} + {2}[{0}]";
        Load2(UINT, FIXED_T, Reads("ushort")) -> T = "{1} + {2}[{0}]";
        Load4(UINT, FIXED_T, WORDS) -> T = "{1} + {2}[{0}]";
        Load8(UINT, FIXED_T, Reads("ulong")) -> T = "{1} + {2}[{0}]";
        LoadBit(UINT, WORDS) -> BOOL = "GET_BIT({1}, {0})";
    }
    Read in Scanned {
        Scan1(UINT, FIXED_T, BYTES) -> T = "{1} + scanned_uchar({2} + {0})";
        Scan2(UINT, FIXED_T, Reads("ushort")) -> T = "{1} + scanned_ushort({2} + {0})";
        Scan4(UINT, FIXED_T, WORDS) -> T = "{1} + scanned_uint({2} + {0})";
        Scan8(UINT, FIXED_T, Reads("ulong")) -> T = "{1} + scanned_ulong({2} + {0})";
    }
    Write {
        Store1(LONG, UINT, FIXED_LONG, OUT_BYTES) = "{3}[{1}] = (ulong){0} - {2}";
        Store2(LONG, UINT, FIXED_LONG, Writes("ushort")) = "{3}[{1}] = (ulong){0} - {2}";
        Store4(LONG, UINT, FIXED_LONG, OUT_WORDS) = "{3}[{1}] = (ulong){0} - {2}";
        Store8(LONG, UINT, FIXED_LONG, Writes("ulong")) = "{3}[{1}] = (ulong){0} - {2}";
    }
    Effect {
        SetBit(UINT, OUT_WORDS) = "SET_BIT({1}, {0})";
        ClearBit(UINT, OUT_WORDS) = "CLEAR_BIT({1}, {0})";
        /// Sets a bit, and says whether it was clear.
        ClaimBit(UINT, OUT_WORDS) -> BOOL = "CLAIM_BIT({1}, {0})";
        /// Sets a byte that many rows may set.
        Mark(UINT, OUT_BYTES) = "MARK({1}[{0}])";
        /// Sets a word to one, and says whether it was zero.
        ClaimWord(UINT, OUT_WORDS) -> BOOL = "!PEEK({1} + {0}) && !atomic_xchg({1} + {0}, 1)";
        Peek(UINT, OUT_WORDS) -> UINT = "PEEK({1} + {0})";
        Exchange(UINT, UINT, OUT_WORDS) -> UINT = "atomic_xchg({2} + {0}, {1})";
        CompareExchange(UINT, UINT, UINT, OUT_WORDS) -> UINT = "atomic_cmpxchg({3} + {0}, {1}, {2})";
        /// Adds one to a word that only this work-item writes.
        Count(UINT, OUT_WORDS) = "{1}[{0}] = add_sat({1}[{0}], 1u)";
    }
    Effect in Fault {
        RecordFault(UINT, WIDE, WIDE, WIDE, Writes("wide")) = "record_fault({4}, {0}, {1}, {2}, {3})";
    }

    // Joins and groups. A lookup of `NO_ROW` finds nothing.
    Read {
        /// The slot, if its bit is set, or `NO_ROW`.
        SlotIfSet(UINT, WORDS) -> UINT = "GET_BIT({1}, OR_FIRST({0})) ? {0} : NO_ROW";
        RowOfSlot(UINT, WORDS) -> UINT = "{1}[OR_FIRST({0})] | ({0} == NO_ROW ? NO_ROW : 0)";
        HoldsZero1(UINT, BYTES) -> BOOL = "({1}[OR_FIRST({0})] == 0) & ({0} != NO_ROW)";
        HoldsZero2(UINT, Reads("ushort")) -> BOOL = "({1}[OR_FIRST({0})] == 0) & ({0} != NO_ROW)";
        HoldsZero4(UINT, WORDS) -> BOOL = "({1}[OR_FIRST({0})] == 0) & ({0} != NO_ROW)";
        RowOfEntry(UINT, Reads("uint2")) -> UINT = "{1}[{0}].x";
    }
    Total in Hash {
        HashIn(LONG, LONG) -> LONG = "hash_in({1}, {0})";
        FirstSlot(LONG, FIXED_UINT) -> UINT = "FIRST_SLOT({0}, {1})";
        NextSlot(UINT, FIXED_UINT) -> UINT = "NEXT_SLOT({0}, {1})";
    }
    Partial in Hash {
        FoldWide(WIDE) -> LONG = "fold_wide({0})";
        KeyedHash(LONG) -> LONG = "keyed_hash({0})";
        SeekTag(UINT, LONG, FIXED_UINT, Reads("uint2")) -> UINT = "seek_tag({3}, {2}, {0}, {1})";
        FindKeyed(LONG, FIXED_UINT, Reads("uint8")) -> LONG = "find_keyed({2}, {1}, {0})";
    }
    Effect in Hash {
        ClaimEntry(UINT, LONG, UINT, Writes("uint2")) -> UINT = "claim_entry({3} + {0}, {1}, {2})";
        ClaimKeyed(UINT, LONG, UINT, UINT, Writes("uint4")) -> UINT = "claim_keyed({4} + {0}, {1}, {2}, {3})";
    }

    // Integers of 128 bits.
    Partial {
        Widen(LONG) -> WIDE = "WIDE({0})";
        WidenUnsigned(LONG) -> WIDE = "(wide)((ulong){0}, 0)";
        LowHalf(WIDE) -> LONG = "{0}.x";
        HighHalf(WIDE) -> LONG = "{0}.y";
        SelectWide(BOOL, WIDE, WIDE) -> WIDE = "{0} ? {1} : {2}";
        LoadWide(UINT, Reads("wide")) -> WIDE = "{1}[{0}]";
    }
    Effect {
        StoreWide(WIDE, UINT, Writes("wide")) = "{2}[{1}] = {0}";
    }
    Partial in Wide {
        WideAdd(WIDE, WIDE) -> WIDE = "wide_add({0}, {1})";
        WideSubtract(WIDE, WIDE) -> WIDE = "wide_subtract({0}, {1})";
        WideMultiply(WIDE, WIDE) -> WIDE = "wide_multiply({0}, {1})";
        WideDivide(WIDE, WIDE) -> WIDE = "wide_divide({0}, {1})";
        WideRemainder(WIDE, WIDE) -> WIDE = "wide_remainder({0}, {1})";
        WideCompare(WIDE, WIDE) -> INT = "wide_compare({0}, {1})";
        AddOverflows(WIDE, WIDE) -> BOOL = "wide_add_overflows({0}, {1})";
        SubtractOverflows(WIDE, WIDE) -> BOOL = "wide_subtract_overflows({0}, {1})";
        MultiplyOverflows(WIDE, WIDE) -> BOOL = "wide_multiply_overflows({0}, {1})";
    }
    Partial in Sets {
        WideAmong(WIDE, FIXED_UINT, Reads("wide")) -> BOOL = "wide_among({0}, {2}, {1})";
    }

    // Floats. Those of 32 bits are held as doubles.
    Total in Float {
        DoubleOfBits(LONG) -> DOUBLE = "as_double({0})";
        SingleOfBits(UINT) -> DOUBLE = "as_float({0})";
        BitsOfDouble(DOUBLE) -> LONG = "as_long({0})";
        BitsOfSingle(DOUBLE) -> UINT = "as_uint((float){0})";
        RoundToSingle(DOUBLE) -> DOUBLE = "(float){0}";
        IntegerAsDouble(T) -> DOUBLE = "{0}";
        DoubleAdd(DOUBLE, DOUBLE) -> DOUBLE = "{0} + {1}";
        DoubleSubtract(DOUBLE, DOUBLE) -> DOUBLE = "{0} - {1}";
        DoubleMultiply(DOUBLE, DOUBLE) -> DOUBLE = "{0} * {1}";
        SingleAdd(DOUBLE, DOUBLE) -> DOUBLE = "(float){0} + (float){1}";
        SingleSubtract(DOUBLE, DOUBLE) -> DOUBLE = "(float){0} - (float){1}";
        SingleMultiply(DOUBLE, DOUBLE) -> DOUBLE = "(float){0} * (float){1}";
        FloatNegate(DOUBLE) -> DOUBLE = "-{0}";
        FloatEqual(DOUBLE, DOUBLE) -> BOOL = "{0} == {1}";
        FloatLess(DOUBLE, DOUBLE) -> BOOL = "{0} < {1}";
        FloatLessOrEqual(DOUBLE, DOUBLE) -> BOOL = "{0} <= {1}";
        FloatKey(DOUBLE) -> LONG = "float_key({0})";
        FloatOrder(DOUBLE) -> LONG = "float_order({0})";
    }
    Partial in Float {
        FloatDivide(DOUBLE, DOUBLE) -> DOUBLE = "{0} / {1}";
        FloatLeast(DOUBLE, DOUBLE) -> DOUBLE = "fmin({0}, {1})";
        FloatGreatest(DOUBLE, DOUBLE) -> DOUBLE = "fmax({0}, {1})";
        IntegerAsSingle(T) -> DOUBLE = "(float){0}";
        UnsignedAsDouble(LONG) -> DOUBLE = "(ulong){0}";
        UnsignedAsSingle(LONG) -> DOUBLE = "(float)(ulong){0}";
        WideAsDouble(WIDE) -> DOUBLE = "wide_to_double({0})";
        FitsWide(DOUBLE) -> BOOL = "fits_wide({0})";
        DoubleAsWide(DOUBLE) -> WIDE = "wide_from_double({0})";
        // Not every driver makes zero of a NaN.
        SaturateToInt(DOUBLE) -> INT = "convert_int_sat(isnan({0}) ? 0.0 : {0})";
        SaturateToLong(DOUBLE) -> LONG = "convert_long_sat(isnan({0}) ? 0.0 : {0})";
        SaturateToUnsigned(DOUBLE) -> LONG = "convert_ulong_sat(isnan({0}) ? 0.0 : {0})";
        Abs(DOUBLE) -> DOUBLE = "fabs({0})";
        Floor(DOUBLE) -> DOUBLE = "floor({0})";
        Ceil(DOUBLE) -> DOUBLE = "ceil({0})";
        Round(DOUBLE) -> DOUBLE = "round({0})";
        Trunc(DOUBLE) -> DOUBLE = "trunc({0})";
        Sqrt(DOUBLE) -> DOUBLE = "sqrt({0})";
    }
    Partial in Math {
        FloatRemainder(DOUBLE, DOUBLE) -> DOUBLE = "fmod({0}, {1})";
        Cbrt(DOUBLE) -> DOUBLE = "cbrt({0})";
        Exp(DOUBLE) -> DOUBLE = "exp({0})";
        Ln(DOUBLE) -> DOUBLE = "log({0})";
        Log2(DOUBLE) -> DOUBLE = "log2({0})";
        Log10(DOUBLE) -> DOUBLE = "log10({0})";
        Sin(DOUBLE) -> DOUBLE = "sin({0})";
        Cos(DOUBLE) -> DOUBLE = "cos({0})";
        Tan(DOUBLE) -> DOUBLE = "tan({0})";
        Asin(DOUBLE) -> DOUBLE = "asin({0})";
        Acos(DOUBLE) -> DOUBLE = "acos({0})";
        Atan(DOUBLE) -> DOUBLE = "atan({0})";
        Sinh(DOUBLE) -> DOUBLE = "sinh({0})";
        Cosh(DOUBLE) -> DOUBLE = "cosh({0})";
        Tanh(DOUBLE) -> DOUBLE = "tanh({0})";
        Asinh(DOUBLE) -> DOUBLE = "asinh({0})";
        Acosh(DOUBLE) -> DOUBLE = "acosh({0})";
        Atanh(DOUBLE) -> DOUBLE = "atanh({0})";
        Power(DOUBLE, DOUBLE) -> DOUBLE = "float_power({0}, {1})";
        Atan2(DOUBLE, DOUBLE) -> DOUBLE = "atan2({0}, {1})";
    }

    Partial in Date {
        /// The year, quarter, month or day, numbered from 0.
        DateField(INT, FIXED_UINT) -> INT = "date_field({0}, {1})";
        FirstOfMonth(INT) -> INT = "first_of_month({0})";
    }

    // Strings.
    Partial in Text {
        TextAt(LONG, BYTES) -> TEXT = "text_at({1}, {0})";
        TextEqual(TEXT, TEXT) -> BOOL = "text_equal({0}, {1})";
        TextCompare(TEXT, TEXT) -> INT = "text_compare({0}, {1})";
        TextHash(TEXT) -> LONG = "text_hash({0})";
        TextAmong(TEXT, FIXED_UINT, BYTES, Reads("ulong")) -> BOOL = "text_among({0}, {2}, {3}, {1})";
        MatchesTokens(TEXT, Reads("ushort")) -> BOOL = "text_like({0}, {1})";
        SubstringSpan(TEXT, LONG, FIXED_UINT, FIXED_UINT) -> LONG = "text_substring({0}, SPAN_START({1}), {2}, {3})";
    }
    Partial in Frames {
        /// Eight bytes from an offset on, with zeros past the end.
        WordAt(TEXT, UINT) -> LONG = "text_word({0}, {1})";
        FramedLong(TEXT, UINT) -> LONG = "text_word({0}, {1} + 1)";
        FramedWide(TEXT, UINT) -> WIDE = "framed_wide({0}, {1})";
        FrameSize(TEXT, UINT) -> LONG = "frame_size({0}, {1})";
        SpanWithin(LONG, LONG, LONG) -> LONG = "SPAN(SPAN_START({0}) + {1}, {2})";
    }
    Partial in Regex {
        MatchesAutomaton(TEXT, WORDS) -> BOOL = "text_matches({0}, {1})";
    }
    Partial in Search {
        FindPart(TEXT, LONG, WORDS) -> LONG = "find_part({0}, {1}, {2})";
    }
    Partial in Json {
        JsonPart(TEXT, LONG, WORDS, Reads("ulong"), FIXED_UINT, BYTES) -> LONG = "json_part({0}, {1}, {2}, {3}, {4}, {5})";
    }
    Partial in Split {
        NextPiece(TEXT, LONG, UINT, BOOL, WORDS) -> WIDE = "next_piece({0}, {1}, {2}, {3}, {4})";
    }
    Partial in TextFunctions {
        SpanOfPart(TEXT, TEXT, LONG) -> LONG = "span_of_part({0}, {1}, {2})";
        TextLength(TEXT) -> INT = "text_length({0})";
        TextAscii(TEXT) -> INT = "text_ascii({0})";
        TextPosition(TEXT, TEXT) -> INT = "text_strpos({0}, {1})";
        TextStartsWith(TEXT, TEXT) -> BOOL = "text_starts_with({0}, {1})";
        TextEndsWith(TEXT, TEXT) -> BOOL = "text_ends_with({0}, {1})";
        TextLike(TEXT, TEXT) -> BOOL = "text_is_like({0}, {1})";
        TextFrom(TEXT, LONG) -> TEXT = "text_from({0}, {1})";
        TextSubstring(TEXT, LONG, LONG) -> TEXT = "text_substr({0}, {1}, {2})";
        TextLeft(TEXT, LONG) -> TEXT = "text_left({0}, {1})";
        TextRight(TEXT, LONG) -> TEXT = "text_right({0}, {1})";
        TextTrimStart(TEXT, TEXT) -> TEXT = "text_ltrim({0}, {1})";
        TextTrimEnd(TEXT, TEXT) -> TEXT = "text_rtrim({0}, {1})";
        TextSplitPart(TEXT, TEXT, LONG) -> TEXT = "text_split_part({0}, {1}, {2})";
    }
    Partial in Conversions {
        IsUtf8(TEXT) -> BOOL = "is_utf8({0})";
        TextAsInteger(TEXT) -> WIDE = "text_as_integer({0})";
        ParseDate(TEXT) -> INT = "parse_date({0})";
        ParseTimestamp(TEXT) -> LONG = "parse_timestamp({0})";
        ParseDecimal(TEXT) -> WIDE = "parse_decimal({0})";
    }
    Partial in ParseFloat {
        ParseFloat(TEXT, FIXED_UINT, FIXED_LONG) -> DOUBLE = "parse_float({0}, {1}, {2})";
    }
    Partial in Recase {
        RecasedSpan(LONG, BYTES, WORDS, FIXED_UINT, WORDS) -> LONG = "recased_span(recasing_of({1}, {2}, {3}), {4}, {0})";
    }

    // New strings. An operation whose first operands are a heap and a span of it writes its string there,
    // unless the span is zero, and gives the string's length.
    Effect in Made {
        TakeSpace(LONG, OUT_WORDS) -> LONG = "take_space({1}, {0})";
    }
    Effect in TextFunctions {
        CopyText(OUT_BYTES, LONG, TEXT) -> LONG = "put_text(SPACE({0}, {1}), 0, {2})";
        TextJoin(OUT_BYTES, LONG, LONG, TEXT, TEXT) -> LONG = "put_item(SPACE({0}, {1}), {2}, {3}, {4})";
        TextReplace(OUT_BYTES, LONG, TEXT, TEXT, TEXT) -> LONG = "text_replace(SPACE({0}, {1}), {2}, {3}, {4})";
        TextReverse(OUT_BYTES, LONG, TEXT) -> LONG = "text_reverse(SPACE({0}, {1}), {2})";
    }
    Effect in Frames {
        PutFrame(OUT_BYTES, LONG, WIDE, BOOL, FIXED_UINT) -> LONG = "put_frame(SPACE({0}, {1}), {2}, {3}, {4})";
    }
    Effect in Cycle {
        TextCycle(OUT_BYTES, LONG, TEXT, LONG) -> LONG = "text_cycle(SPACE({0}, {1}), {2}, {3})";
    }
    Effect in Capitalize {
        Capitalize(OUT_BYTES, LONG, TEXT, WORDS, FIXED_UINT, FIXED_UINT, WORDS) -> LONG =
            "capitalize(SPACE({0}, {1}), {2}.bytes, {2}.length, {3}, {4}, {5}, {6})";
    }
    Effect in Search {
        ReplaceMatches(OUT_BYTES, LONG, TEXT, WORDS, BYTES, FIXED_UINT) -> LONG =
            "replace_matches(SPACE({0}, {1}), {2}, {3}, {4}, {5})";
    }
    Effect in Md5 {
        TextMd5(OUT_BYTES, LONG, TEXT) -> LONG = "text_md5(SPACE({0}, {1}), {2})";
    }
    Effect in EditDistance {
        /// It makes no string, and only works in its span.
        EditDistance(OUT_BYTES, LONG, TEXT, TEXT) -> INT = "edit_distance(SPACE({0}, {1}), {2}, {3})";
    }
    Effect in Conversions {
        NumberAsText(OUT_BYTES, LONG, WIDE, FIXED_UINT, FIXED_UINT) -> LONG =
            "number_as_text(SPACE({0}, {1}), {2}, {3}, {4})";
        DateAsText(OUT_BYTES, LONG, INT) -> LONG = "date_as_text(SPACE({0}, {1}), {2})";
    }
    Effect in WriteFloat {
        FloatAsText(OUT_BYTES, LONG, DOUBLE, FIXED_UINT) -> LONG = "float_as_text(SPACE({0}, {1}), {2}, {3})";
    }
    Effect in Recase {
        Recase(OUT_BYTES, LONG, TEXT, WORDS, FIXED_UINT, FIXED_UINT) -> LONG =
            "recase_bytes(recasing_of({2}.bytes, {3}, {4}), 0, {2}.length, SPACE({0}, {1}), {5})";
        EndSigmas(OUT_BYTES, LONG, TEXT, WORDS, FIXED_UINT, WORDS, WORDS) =
            "end_sigmas(recasing_of({2}.bytes, {3}, {4}), {2}.length, {5}, {6}, SPACE({0}, {1}))";
    }

    // Aggregates. A local update takes a value, a place and its cell's first word, and a global one a value,
    // a slot and the totals. A flush takes the cell's first word and the totals. Any further operand says
    // what kind of cell it is.
    Write in Aggregate {
        LocalAdd32(LONG, UINT, FIXED_UINT) = "local_add(cells, {2}, 1, {1}, WIDE({0}))";
        LocalAdd64(LONG, UINT, FIXED_UINT) = "local_add(cells, {2}, 2, {1}, WIDE({0}))";
    }
    Effect in Aggregate {
        PlaceIfFrequent(UINT) -> UINT = "place_if_frequent(cells, {0})";
        LocalClear(FIXED_UINT, FIXED_UINT, FIXED_UINT) = "local_clear(cells, {0}, {1}, {2})";
        LocalAdd128(WIDE, UINT, FIXED_UINT) = "local_add(cells, {2}, 4, {1}, {0})";
        GlobalAdd32(LONG, UINT, OUT_WORDS) = "global_add({2}, 1, {1}, WIDE({0}))";
        GlobalAdd64(LONG, UINT, OUT_WORDS) = "global_add({2}, 2, {1}, WIDE({0}))";
        GlobalAdd128(WIDE, UINT, OUT_WORDS) = "global_add({2}, 4, {1}, {0})";
        FlushAdd(FIXED_UINT, OUT_WORDS, FIXED_UINT, FIXED_UINT) = "flush_add(cells, {0}, {2}, {1}, {3})";
        LocalCombine(UINT, UINT, FIXED_UINT, FIXED_UINT) = "local_combine(cells, {2}, {3}, {1}, {0})";
        GlobalCombine(UINT, UINT, OUT_WORDS, FIXED_UINT) = "global_combine({2}, {3}, {1}, {0})";
        FlushCombined(FIXED_UINT, OUT_WORDS, FIXED_UINT) = "flush_combined(cells, {0}, {2}, {1})";
    }
    Effect in FloatSum {
        LocalAddDouble(DOUBLE, UINT, FIXED_UINT) = "local_add_double(cells, {2}, {1}, {0})";
        GlobalAddDouble(DOUBLE, UINT, OUT_WORDS) = "global_add_double({2}, {1}, {0})";
        FlushAddDouble(FIXED_UINT, OUT_WORDS) = "flush_add_double(cells, {0}, {1})";
        ClaimPivot(DOUBLE, UINT, OUT_WORDS) -> DOUBLE = "claim_pivot({2}, {1}, {0})";
    }
}
