//! Random aggregate and window functions.

use arrow::datatypes::DataType::{self, *};

use super::expressions::{Item, Kind, Scope};
use super::tables::Column;
use crate::answers::Tolerance;

/// For variances of small integers, and averages of large ones that have one sign.
const SUMS: Tolerance = Tolerance { relative: 1e-9, absolute: 1e-9 };

/// A sum of decimals with so many digits has ten more, and does not overflow.
const SUMMED_DIGITS: u8 = 28;

impl Scope<'_> {
    /// An aggregate that is `Typed`, unless it `is_last`.
    pub fn aggregate(self, is_last: bool, is_grouped: bool) -> Item {
        let Self { dice, .. } = self;
        // Whether an argument is evaluated for the rows that a filter drops depends on the plan.
        let filter =
            dice.maybe(20, || format!(" FILTER (WHERE {})", self.infallible().predicate()));
        let scope = if filter.is_empty() { self } else { self.infallible() };
        let distinct = if dice.percent(15) { "DISTINCT " } else { "" };
        let item = match is_last && dice.percent(30) {
            true => scope.statistic(),
            false => scope.total(distinct, is_grouped),
        };
        Item { sql: item.sql + &filter, ..item }
    }

    /// Over groups, DataFusion's least and greatest of floats go wrong at NaNs and infinities.
    fn total(self, distinct: &str, is_grouped: bool) -> Item {
        let Self { dice, .. } = self;
        let call = |name: &str, argument: String, returned: DataType| {
            Item::typed(format!("{name}({distinct}{argument})"), returned)
        };
        let of = self.column().data_type;
        match (dice.roll(0..12), &of) {
            (0, _) => Item::typed("count(*)".to_owned(), Int64),
            // Whether -0.0 and 0.0 are distinct depends on the plan.
            (1 | 2, Float32 | Float64) if !distinct.is_empty() => {
                call("count", self.summable_float(), Int64)
            }
            (1 | 2, _) => call("count", self.value(&of), Int64),
            (3..6, Float32 | Float64) if is_grouped || !distinct.is_empty() => call(
                dice.word("min max"),
                format!("CAST({} AS DOUBLE)", self.summable_float()),
                Float64,
            ),
            (3..6, _) => call(dice.word("min max"), self.value(&of), of.clone()),
            (6, _) => call(dice.word("bool_and bool_or"), self.predicate(), Boolean),
            (7, _) => {
                let of = self.integer_type();
                // Over groups, DataFusion breaks on bit_xor(DISTINCT).
                let may_xor = distinct.is_empty() || !is_grouped;
                let names = if may_xor { "bit_and bit_or bit_xor" } else { "bit_and bit_or" };
                call(dice.word(names), self.value(&of), of)
            }
            (8, Decimal128(digits @ ..=20, scale)) => {
                call("avg", self.value(&of), Decimal128(digits + 4, scale + 4))
            }
            (8, _) => call("avg", self.small_integer(), Float64),
            (_, Float32 | Float64) => call(dice.word("sum avg"), self.summable_float(), Float64),
            (_, Decimal128(digits, scale)) if self.may_fail || *digits <= SUMMED_DIGITS => {
                call("sum", self.value(&of), Decimal128((digits + 10).min(38), *scale))
            }
            _ => {
                let of = self.integer_type();
                call("sum", self.summand(&of), if of.is_signed_integer() { Int64 } else { UInt64 })
            }
        }
    }

    fn statistic(self) -> Item {
        let Self { dice, .. } = self;
        let of = self.type_where(DataType::is_numeric, Int64);
        let approximate = |sql| Item { sql, kind: Kind::Approximate(SUMS) };
        match (dice.roll(0..16), &of) {
            // Whether one argument is evaluated where the other is NULL depends on the plan.
            (10 | 11, _) => {
                let name =
                    dice.word("covar_samp covar_pop corr regr_slope regr_intercept regr_avgx");
                approximate(format!(
                    "{name}({}, {})",
                    self.infallible().small_integer(),
                    self.infallible().small_integer()
                ))
            }
            // The value is the last key, so tied rows give the same result.
            (12, _) => {
                let (name, value) = (dice.word("first_value last_value"), self.small_integer());
                Item::last(format!(
                    "{name}({value} ORDER BY {}{}, {value})",
                    self.column().sql,
                    self.direction()
                ))
            }
            (13, _) => {
                let value = self.infallible().value(&Utf8);
                let order = format!("{}{}, {value}", self.column().sql, self.direction());
                Item::last(format!("string_agg({value}, ', ' ORDER BY {order})"))
            }
            // The two zeros of a float would tie.
            (14 | 15, _) => {
                let of = self.type_where(|of| !of.is_floating() && !of.is_nested(), Int64);
                let (value, direction) = (self.infallible().value(&of), self.direction());
                Item::last(match dice.percent(30) {
                    true => format!("array_agg(DISTINCT {value} ORDER BY {value}{direction})"),
                    false => format!(
                        "array_agg({value} ORDER BY {}{direction}, {value})",
                        self.column().sql
                    ),
                })
            }
            (0..3, _) => {
                let name = dice.word("var_samp var_pop stddev stddev_pop");
                approximate(format!("{name}({})", self.small_integer()))
            }
            (3, _) => approximate(format!("avg({})", self.value(&UInt64))),
            (4..7, Decimal32(..) | Decimal64(..) | Decimal128(..)) if self.may_fail => {
                Item::last(format!("{}({})", dice.word("sum avg"), self.value(&of)))
            }
            (4 | 5, _) => {
                let share = dice.pick(&[0.0, 0.1, 0.25, 0.5, 0.9, 1.0]);
                let order = format!("{}{}", self.summable_float(), dice.pick(&["", " DESC"]));
                Item::last(format!("percentile_cont({share:?}) WITHIN GROUP (ORDER BY {order})"))
            }
            _ => Item::last(format!("median({})", self.value(&of))),
        }
    }

    pub fn direction(self) -> String {
        let nulls = self.dice.pick(&["", "", " NULLS FIRST", " NULLS LAST"]);
        format!("{}{nulls}", self.dice.pick(&["", " DESC"]))
    }

    fn frame(self, units: &str) -> String {
        let bounds = ["9 PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING", "4 FOLLOWING"];
        let start = self.dice.roll(0..bounds.len());
        format!("{units} BETWEEN {} AND {}", bounds[start], self.dice.pick(&bounds[start..]))
    }

    /// Functions over one window. Those that tell peers apart need a `key` that is unique.
    pub fn window_functions(self, key: Option<&[Column]>) -> Vec<Item> {
        let Self { dice, .. } = self;
        let columns = |count| dice.several(count, || self.column().sql);
        let partition = dice.maybe(70, || format!("PARTITION BY {} ", columns(1..=2).join(", ")));
        let key = key.filter(|_| dice.percent(60));
        let order = columns(1..=2).into_iter();
        let order = order.chain(key.into_iter().flatten().map(|column| column.sql.clone()));
        let order = order.map(|column| column + &self.direction()).collect::<Vec<_>>().join(", ");
        let ordered = format!("{partition}ORDER BY {order}");
        let over = |item: Item, window: &str| Item {
            sql: format!("{} OVER ({window})", item.sql),
            ..item
        };
        let plain = |sql: &str, data_type| over(Item::typed(sql.to_owned(), data_type), &ordered);
        dice.several(1..=3, || match (dice.roll(0..20), key) {
            (0 | 1, Some(_)) => plain("row_number()", UInt64),
            (2..5, Some(_)) => {
                let Column { sql, data_type } = self.column();
                let default = dice.maybe(40, || format!(", {}", self.literal(&data_type)));
                let (name, offset) = (dice.word("lag lead"), dice.pick(&[0, 1, 1, 2, 7, 300]));
                plain(&format!("{name}({sql}, {offset}{default})"), data_type)
            }
            (5, Some(_)) => plain(&format!("ntile({})", dice.roll(1..9)), UInt64),
            (6 | 7, Some(_)) => {
                over(self.total("", true), &format!("{ordered} ROWS UNBOUNDED PRECEDING"))
            }
            (14, Some(_)) => {
                // DataFusion's bit_xor of a frame is 0, not NULL, once the last value has left it.
                let total = self.total("", true);
                let total = Item { sql: total.sql.replace("bit_xor(", "bit_or("), ..total };
                over(total, &format!("{ordered} {}", self.frame("ROWS")))
            }
            (15 | 16, Some(_)) => {
                let Column { sql, data_type } = self.column();
                let call = match dice.word("first_value last_value nth_value") {
                    "nth_value" => format!("nth_value({sql}, {})", dice.roll(1..4)),
                    name => format!("{name}({sql})"),
                };
                let frame = dice.maybe(50, || self.frame("ROWS"));
                over(Item::typed(call, data_type), &format!("{ordered} {frame}"))
            }
            (17, _) => over(self.total("", true), &format!("{ordered} {}", self.frame("GROUPS"))),
            (18, _) => {
                let order = format!("ORDER BY {}{}", self.small_integer(), self.direction());
                over(self.total("", true), &format!("{partition}{order} {}", self.frame("RANGE")))
            }
            (19, Some(_)) => {
                let (name, column) = (dice.word("first_value last_value"), self.column());
                let call =
                    Item::typed(format!("{name}({}) IGNORE NULLS", column.sql), column.data_type);
                over(call, &format!("{ordered} {}", self.frame("ROWS")))
            }
            (0 | 1 | 2 | 8, _) => plain(dice.word("rank() dense_rank()"), UInt64),
            (9, _) => plain(dice.word("percent_rank() cume_dist()"), Float64),
            (11, _) if dice.percent(50) => {
                let of = self.type_where(|of| !of.is_floating() && !of.is_nested(), Int64);
                let count = Item::typed(format!("count(DISTINCT {})", self.value(&of)), Int64);
                over(count, dice.pick(&[&partition, &ordered]))
            }
            (10 | 11, _) => over(self.total("", true), &partition),
            _ => over(self.total("", true), &ordered),
        })
    }
}
