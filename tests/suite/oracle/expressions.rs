//! Random values and conditions that mean the same in both dialects.

use super::scope::{Column, Scope};
use super::tables::Type::{self, *};

pub const ZONES: [&str; 4] = ["UTC", "America/New_York", "Asia/Kolkata", "Europe/Berlin"];

const COMPARISONS: &str = "= = = <> < <= > >=";

impl Scope<'_> {
    pub fn value(&self, of: Type, depth: u32) -> String {
        let dice = self.dice;
        let operand = || self.value(of, depth - 1);
        match dice.roll(0..100) {
            0..8 => of.literal(dice),
            8 => of.null(),
            _ if depth == 0 => self.column(of),
            9..45 => self.column(of),
            45..55 if self.levels > 0 => self.scalar_subquery(of),
            _ if of == Boolean => self.condition(depth - 1),
            55..60 => format!("coalesce({}, {})", operand(), operand()),
            60..63 => format!("nullif({}, {})", operand(), operand()),
            63..70 => {
                let otherwise = dice.maybe(70, || format!(" ELSE {}", operand()));
                format!("CASE WHEN {} THEN {}{otherwise} END", self.condition(depth - 1), operand())
            }
            70..72 => format!("{}({}, {})", dice.word("least greatest"), operand(), operand()),
            _ => self.operation(of, depth - 1),
        }
    }

    fn operation(&self, of: Type, depth: u32) -> String {
        let dice = self.dice;
        let value = |of| self.value(of, depth);
        let any = |types: &[Type]| value(dice.pick(types));
        let zone = dice.pick(&ZONES);
        let unit = dice.word("year month week day hour");
        match (of, dice.roll(0..6)) {
            (Small, 0 | 1) => format!("({} {} {})", value(Small), dice.word("+ -"), value(Small)),
            (Small, 2) => format!("({} {})", self.column(Small), dice.pick(&["* 2", "* 0", "% 2"])),
            (Small, 3) => {
                format!("CAST({} AS {})", any(&[Small, Boolean]), dice.word("SMALLINT BIGINT"))
            }
            (Small, 4) => format!("length({})", value(Text)),
            (Small, _) => {
                format!(
                    "extract({} FROM {})",
                    dice.word("month day hour"),
                    any(&[Timestamp, Zoned])
                )
            }
            (Wide, _) => {
                format!("TRY_CAST({} AS {})", any(&[Wide, Text]), dice.word("TINYINT INT BIGINT"))
            }
            (Float, 0 | 1) => {
                format!("({} {} {})", value(Float), dice.word("+ -"), any(&[Small, Float]))
            }
            (Float, 2) => format!("floor({})", value(Float)),
            (Float, _) => format!("CAST({} AS DOUBLE)", value(Small)),
            (Decimal, 0 | 1) => format!("({} + {})", value(Decimal), any(&[Small, Decimal])),
            (Decimal, 2 | 3) => format!("CAST({} AS DECIMAL(12, 1))", value(Decimal)),
            (Decimal, _) => format!("CAST({} AS DECIMAL(12, 2))", value(Small)),
            (Text, 0 | 1) => format!("CAST({} AS VARCHAR)", any(&[Small, Wide, Date, Boolean])),
            (Text, 2) => format!("({} || {})", value(Text), value(Text)),
            (Text, 3) => format!("substr({}, 1, 1)", value(Text)),
            (Text, _) => format!("{}({})", dice.word("lower upper"), value(Text)),
            (Date, _) => format!("CAST({} AS DATE)", any(&[Timestamp, Zoned])),
            (Timestamp, 0 | 1) => format!("CAST({} AS TIMESTAMP)", any(&[Date, Zoned])),
            (Timestamp, 2) => format!("({} AT TIME ZONE '{zone}')", value(Zoned)),
            (Zoned, 0 | 1) => format!("CAST({} AS TIMESTAMPTZ)", self.in_this_century()),
            (Zoned, 2) => {
                format!("(CAST({} AS TIMESTAMP) AT TIME ZONE '{zone}')", self.in_this_century())
            }
            (Timestamp | Zoned, 3) => {
                format!("({} - INTERVAL '1 {}')", value(of), dice.word("day hour"))
            }
            (Timestamp | Zoned, _) => format!("date_trunc('{unit}', {})", value(of)),
            (Boolean, _) => self.condition(depth),
        }
    }

    /// A date or a timestamp for which the two engines know the same summer time.
    fn in_this_century(&self) -> String {
        let of = self.dice.pick(&[Date, Timestamp]);
        format!("least({}, {} '2030-06-01')", self.column(of), of.name())
    }

    pub fn condition(&self, depth: u32) -> String {
        let (dice, of) = (self.dice, self.any_type());
        let value = || self.value(of, depth.min(1));
        let operand = || self.condition(depth - 1);
        let (not, comparison) = (dice.not(), dice.word(COMPARISONS));
        let condition = match dice.roll(0..100) {
            0..22 if depth > 0 => format!("{} {} {}", operand(), dice.word("AND OR OR"), operand()),
            22..27 if depth > 0 => format!("NOT {}", operand()),
            27..30 if depth > 0 => {
                format!("{} IS {not}{}", operand(), dice.word("TRUE FALSE NULL"))
            }
            0..55 if self.levels > 0 => self.subquery_condition(of),
            55..61 => format!("{} IS {not}NULL", value()),
            61..66 => format!("{} IS {not}DISTINCT FROM {}", value(), value()),
            66..70 => format!("{} {not}BETWEEN {} AND {}", value(), value(), value()),
            70..77 => {
                let item = || if dice.percent(15) { self.value(of, 0) } else { of.literal(dice) };
                let null = dice.maybe(15, || ", NULL".to_owned());
                format!("{} {not}IN ({}{null})", value(), dice.several(1..6, item).join(", "))
            }
            77..80 => {
                format!("{} {not}LIKE '{}'", self.value(Text, depth), dice.word("% a% _ %1 a_"))
            }
            80..86 => {
                let family = dice.pick::<&[Type]>(&[
                    &[Small, Float],
                    &[Small, Wide, Decimal],
                    &[Date, Timestamp, Zoned],
                ]);
                let value = || self.value(dice.pick(family), depth.min(1));
                format!("{} {comparison} {}", value(), value())
            }
            86..88 => {
                let of = dice.pick(&[Date, Timestamp, Zoned]);
                format!("{} {comparison} {}", self.column(of), of.as_text(dice))
            }
            88..95 => format!("{} {comparison} {}", self.value(of, depth.max(1)), of.literal(dice)),
            _ => format!("{} {comparison} {}", value(), value()),
        };
        format!("({condition})")
    }

    /// A comparison of one of `left` with one of `right`, as joins and correlated subqueries have.
    pub fn link(&self, left: &[Column], right: &[Column]) -> Option<String> {
        let of = self.any_type();
        let operator = match self.dice.roll(0..10) {
            0 => "IS NOT DISTINCT FROM",
            1 | 2 => self.dice.word(COMPARISONS),
            _ => "=",
        };
        Some(format!("({} {operator} {})", self.any_of(left, of)?, self.any_of(right, of)?))
    }

    fn subquery_condition(&self, of: Type) -> String {
        let (dice, rows) = (self.dice, self.inner().query(&[of]));
        let value = self.value(of, u32::from(dice.percent(20)));
        match dice.roll(0..10) {
            0..3 => format!("{}EXISTS ({rows})", dice.not()),
            3..7 => format!("{value} {}IN ({rows})", dice.pick(&["", "NOT "])),
            _ => format!("{value} {} {} ({rows})", dice.word(COMPARISONS), dice.word("ANY ALL")),
        }
    }

    fn scalar_subquery(&self, of: Type) -> String {
        let inner = self.inner();
        let (from, inner) = inner.filtered_source();
        if self.dice.percent(25) {
            let value = inner.value(of, 1);
            return format!(
                "(SELECT {value} AS c0 {from} ORDER BY c0 {} LIMIT 1)",
                self.direction()
            );
        }
        let having = self.dice.maybe(10, || " HAVING count(*) <> 1".to_owned());
        format!("(SELECT {} {from}{having})", inner.aggregate(of))
    }

    /// An aggregate of columns of an outer query alone would belong to that query.
    pub fn aggregate(&self, of: Type) -> String {
        let (dice, scope) = (self.dice, self.uncorrelated().without_subqueries());
        let (value, distinct) = (scope.value(of, 1), dice.maybe(15, || "DISTINCT ".to_owned()));
        let call = match (of, dice.roll(0..5)) {
            (Small, 0) => "count(*)".to_owned(),
            (Small, 1) => format!("count({distinct}{})", scope.value(self.any_type(), 1)),
            (Decimal, 2) => return format!("CAST(sum({distinct}{value}) AS DECIMAL(14, 2))"),
            (Small | Float, 2) => format!("sum({distinct}{value})"),
            (Boolean, _) => format!("{}({value})", dice.word("bool_and bool_or")),
            _ => format!("{}({value})", dice.word("min max")),
        };
        call + &dice.maybe(8, || format!(" FILTER (WHERE {})", scope.condition(0)))
    }

    /// Its value does not depend on the order of ties.
    pub fn window(&self, of: Type) -> String {
        let dice = self.dice;
        let key = || self.uncorrelated().column(self.any_type());
        let partition = dice.maybe(60, || format!("PARTITION BY {} ", key()));
        let call = match of {
            Small if dice.percent(40) => format!("{}()", dice.word("rank dense_rank")),
            Small if dice.percent(40) => format!("{}({})", dice.word("sum count"), self.column(of)),
            _ => format!("{}({})", dice.word("min max"), self.column(of)),
        };
        format!("{call} OVER ({partition}ORDER BY {} {})", key(), self.direction())
    }

    pub fn direction(&self) -> String {
        format!("{} NULLS {}", self.dice.word("ASC DESC"), self.dice.word("FIRST LAST"))
    }

    /// A value that is an error for some rows, and always of one kind.
    pub fn fallible(&self) -> String {
        let (dice, wide) = (self.dice, self.column(Wide));
        match dice.roll(0..5) {
            0 | 1 => {
                format!("{wide} {} {}", dice.word("+ - *"), self.column(dice.pick(&[Small, Wide])))
            }
            2 => format!("CAST({wide} AS {})", dice.word("SMALLINT INT")),
            3 => format!("CAST({} AS INT)", self.column(Text)),
            _ => {
                let (from, inner) = self.without_subqueries().inner().filtered_source();
                format!("(SELECT {} {from})", inner.column(Wide))
            }
        }
    }
}
