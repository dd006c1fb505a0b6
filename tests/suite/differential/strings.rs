//! Random string functions and patterns.

use arrow::datatypes::DataType::{Int64, Timestamp, Utf8};

use super::expressions::Scope;
use super::values::{fragment, quoted};
use crate::dice::Dice;

impl Scope<'_> {
    pub fn string(self) -> String {
        let Self { dice, .. } = self;
        let text = self.value(&Utf8);
        match dice.roll(0..38) {
            0..4 => format!("{}({text})", dice.word("upper lower")),
            4..7 => format!("{}({text})", dice.word("trim ltrim rtrim")),
            7 | 8 => {
                format!("{}({text}, {})", dice.word("btrim ltrim rtrim"), quoted(&fragment(dice)))
            }
            9 | 10 => format!("substr({text}, {})", self.position()),
            11..15 => {
                let sign = if self.may_fail && dice.percent(30) { "" } else { "abs" };
                format!("substr({text}, {}, {sign}({}))", self.position(), self.position())
            }
            15..18 => format!("({text} || {})", self.operand(&Utf8)),
            18..22 => format!(
                "concat({text}, {})",
                dice.several(1..=2, || self.operand(&Utf8)).join(", ")
            ),
            22 => format!("{}({text}, {})", dice.word("left right"), dice.roll(-3..6)),
            23 => format!("split_part({text}, {}, {})", self.needle(), dice.word("1 2 3 -1 -2")),
            24 => format!("concat_ws({}, {text}, {})", self.needle(), self.operand(&Utf8)),
            25 => format!("replace({text}, {}, {})", self.needle(), self.needle()),
            26 => format!("reverse({text})"),
            27 => {
                let of = self.type_where(|of| of.is_numeric() && !of.is_floating(), Int64);
                // A computed float may differ in its last digit, which text would show.
                let stored =
                    self.column_where(|of| of.is_floating() || matches!(of, Timestamp(..)));
                let value = stored
                    .filter(|_| dice.percent(50))
                    .map_or_else(|| self.value(&of), |column| column.sql);
                format!("CAST({value} AS VARCHAR)")
            }
            28 | 29 => format!("{}({text})", dice.word("initcap md5")),
            30 => {
                let fill = dice.maybe(70, || format!(", {}", self.needle()));
                // DataFusion panics on a negative length that is not a constant.
                format!("{}({text}, abs({}){fill})", dice.word("lpad rpad"), self.position())
            }
            31 | 32 => {
                let with = dice.several(0..=2, || dice.word(r"\1 \2 \0 - é").to_owned()).concat();
                let flags = dice.maybe(60, || format!(", '{}'", dice.word("g g gi s")));
                format!("regexp_replace({text}, {}, '{with}'{flags})", regex(dice))
            }
            33 => format!("regexp_match({text}, {})[{}]", regex(dice), dice.word("1 1 2 -1")),
            34 | 35 => self.time_as_text().unwrap_or(text),
            36 => self.json_part(),
            // This has no kernel, so it takes a dictionary or the CPU.
            _ => format!("translate({text}, 'aé', 'é')"),
        }
    }

    /// Some part of a document that is made of one column, since the host is asked about those with escapes.
    fn json_part(self) -> String {
        let Self { dice, .. } = self;
        let number =
            self.column_where(|of| of.is_integer()).map_or("7".to_owned(), |column| column.sql);
        let (space, word) = (dice.pick(&["", " ", "\n"]), dice.word(r#"x é ] \" \u00e9"#));
        let document = format!(
            r#"concat('{{"a":{space}[1', {number} & 7, ', "{word}", null],{space}"b": {{"a": "', {number}, '"}}}}')"#
        );
        let path = dice.word("$ $.a $.a[0] $.a[1] $.a[2] $.a[3] $.b $.b.a $.c $.b[0]");
        format!("{}({document}, '{path}')", dice.word("json_extract json_extract_string"))
    }

    fn position(self) -> String {
        match self.dice.percent(75) {
            true => self.dice.pick(&[-2, 0, 1, 1, 2, 3, 5, 13, 18, 1000]).to_string(),
            false => format!("{} % 9", self.value(&Int64)),
        }
    }

    /// An integer.
    pub fn string_measure(self) -> String {
        let text = self.value(&Utf8);
        match self.dice.percent(60) {
            true => {
                format!("{}({text})", self.dice.word("length length octet_length bit_length ascii"))
            }
            false => format!("{}({text}, {})", self.dice.word("strpos levenshtein"), self.needle()),
        }
    }

    fn needle(self) -> String {
        match self.dice.percent(70) {
            true => quoted(&self.dice.maybe(95, || fragment(self.dice))),
            false => self.operand(&Utf8),
        }
    }

    pub fn string_condition(self) -> String {
        let Self { dice, .. } = self;
        let text = self.value(&Utf8);
        match dice.roll(0..10) {
            0 | 1 => format!(
                "{}({text}, {})",
                dice.word("starts_with ends_with contains"),
                self.needle()
            ),
            2..6 => {
                format!("({text} {}{} {})", dice.not(), dice.word("LIKE LIKE ILIKE"), like(dice))
            }
            6 if dice.percent(30) => format!("({text} LIKE {})", self.value(&Utf8)),
            6..9 => format!("({text} {} {})", dice.word("~ ~ ~* !~ !~*"), regex(dice)),
            _ => format!("regexp_like({text}, {}, '{}')", regex(dice), dice.word("i s m is")),
        }
    }
}

fn escaped(text: &str, special: &str) -> String {
    let escape = |letter| special.contains(letter).then_some('\\').into_iter().chain([letter]);
    text.chars().flat_map(escape).collect()
}

fn like(dice: &Dice) -> String {
    let part = || match dice.roll(0..5) {
        0 => "%".to_owned(),
        1 => "_".to_owned(),
        _ => escaped(&fragment(dice), r"\%_"),
    };
    let end = || dice.pick(&["%", "%", ""]);
    quoted(&format!("{}{}{}", end(), dice.several(0..=3, part).concat(), end()))
}

fn regex(dice: &Dice) -> String {
    let plain = || escaped(&fragment(dice), r"\.");
    let atom = || match dice.roll(0..5) {
        0 | 1 => dice.word(r". . [a-k] [^a] [A-Zé] \d \s \S \w").to_owned(),
        2 => format!("({}|{})", plain(), plain()),
        _ => plain(),
    };
    let repeated = || atom() + dice.pick(&["", "", "", "*", "+", "?", "{2}", "{1,3}"]);
    let (start, end) = (dice.pick(&["", "", "^"]), dice.pick(&["", "", "$"]));
    quoted(&format!("{start}{}{end}", dice.several(1..=3, repeated).concat()))
}
