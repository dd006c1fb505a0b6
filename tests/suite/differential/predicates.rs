//! Random conditions.

use arrow::datatypes::DataType::{self, *};

use super::expressions::Scope;
use super::values::{FLOATS, any_decimal};

const COMPARISONS: &str = "= <> < <= > >=";

impl Scope<'_> {
    pub fn predicate(self) -> String {
        self.with_depth(self.depth.max(1)).value(&Boolean)
    }

    pub fn condition(self) -> String {
        let Self { dice, .. } = self;
        let of = &self.column().data_type;
        // DataFusion skips the later parts of these for some batches and not for others.
        let lazy = self.infallible();
        match dice.roll(0..20) {
            0..4 => format!(
                "({} {} {})",
                lazy.value(&Boolean),
                dice.word("AND OR OR"),
                lazy.value(&Boolean)
            ),
            4 => format!("(NOT {})", self.value(&Boolean)),
            5 => format!(
                "({} IS {}{})",
                self.value(&Boolean),
                dice.not(),
                dice.word("TRUE FALSE UNKNOWN")
            ),
            6 => format!("({} IS {}NULL)", self.value(of), dice.not()),
            7 => {
                format!("({} IS {}DISTINCT FROM {})", self.value(of), dice.not(), self.operand(of))
            }
            8 => {
                let [low, high] = [lazy.operand(of), lazy.operand(of)];
                format!("({} {}BETWEEN {low} AND {high})", lazy.value(of), dice.not())
            }
            9 | 10 => lazy.in_list(of),
            11..15 => self.string_condition(),
            15 => self.numeric_condition(),
            16 if dice.percent(60) => self.list_condition(),
            _ => self.comparison(),
        }
    }

    pub fn comparison(self) -> String {
        let of = &self.column().data_type;
        let (left, right) = self.operands(of);
        format!("({left} {} {right})", self.dice.word(COMPARISONS))
    }

    fn in_list(self, of: &DataType) -> String {
        let Self { dice, .. } = self;
        let mut list = dice.several(1..=dice.pick(&[3, 8, 8, 40, 200]), || self.literal(of));
        if of.is_floating() {
            // DataFusion tells the zeros apart in a long list, and nowhere else.
            list.retain(|entry| !entry.contains("'0.0'") && !entry.contains("'-0.0'"));
            list.push(format!("arrow_cast(1, '{of}')"));
        } else if list.len() < 8 && dice.percent(20) {
            list.push(self.value(of));
        }
        format!("({} {}IN ({}))", self.value(of), dice.not(), list.join(", "))
    }

    fn numeric_condition(self) -> String {
        let Self { dice, .. } = self;
        let comparison = dice.word(COMPARISONS);
        match dice.roll(0..5) {
            0 => {
                let float = self.type_where(DataType::is_floating, dice.pick(&FLOATS));
                format!("{}({})", dice.word("isnan iszero"), self.value(&float))
            }
            1 => format!("arrow_cast({}, 'Boolean')", self.value(&self.integer_type())),
            2 => {
                let mut sides = [self.integer_type(), any_decimal(dice)];
                // Their common type must hold both.
                if !self.may_fail && !matches!(sides[1], Decimal128(..=28, ..=10)) {
                    sides[1] = self.integer_type();
                }
                format!("({} {comparison} {})", self.value(&sides[0]), self.value(&sides[1]))
            }
            _ => {
                let term = || format!("{} * {}", dice.roll(-9..10), self.summand(&Int64));
                format!(
                    "({} {comparison} {})",
                    dice.several(2..=3, term).join(" + "),
                    dice.roll(-99..99)
                )
            }
        }
    }
}
