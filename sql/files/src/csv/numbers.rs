//! Numbers as people write them: `1,234.5`, `1 234,5 €`, `(12)`.

use std::borrow::Cow;

use crate::numbers::{Digits, Plain};
use crate::options::Mark;

const CURRENCIES: [char; 8] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺'];
const MINUSES: [char; 2] = ['-', '\u{2212}'];
const SPACES: [char; 3] = [' ', '\u{a0}', '\u{202f}'];

pub struct Number<'a> {
    /// As Rust parses it.
    pub plain: Cow<'a, str>,
    pub style: Style,
}

/// What is so of one number, or of any of a column's.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Style {
    pub has_digits: bool,
    pub has_mark: bool,
    pub is_grouped: bool,
    /// A postcode, a telephone number or the like, which would lose something as a number.
    pub is_code: bool,
    pub currency: Option<char>,
}

/// What is so of all of a column's numbers, as one [`Mark`] reads them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Numbers {
    pub style: Style,
    pub digits: Digits,
}

impl Numbers {
    /// None if they are amounts in two currencies.
    pub fn with(mut self, other: Self) -> Option<Self> {
        self.digits.absorb(other.digits);
        Some(Self { style: self.style.with(other.style)?, ..self })
    }

    pub fn and(mut self, number: &Number) -> Option<Self> {
        self.digits.add(&number.plain);
        Some(Self { style: self.style.with(number.style)?, ..self })
    }
}

impl Style {
    fn with(self, other: Self) -> Option<Self> {
        let agree = self.currency.zip(other.currency).is_none_or(|(ours, theirs)| ours == theirs);
        agree.then_some(Self {
            has_digits: self.has_digits | other.has_digits,
            has_mark: self.has_mark | other.has_mark,
            is_grouped: self.is_grouped | other.is_grouped,
            is_code: self.is_code | other.is_code,
            currency: self.currency.or(other.currency),
        })
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

impl Mark {
    pub const ALL: [Self; 2] = [Self::Point, Self::Comma];

    pub fn symbol(self) -> char {
        ['.', ','][self as usize]
    }

    pub fn other(self) -> Self {
        [Self::Comma, Self::Point][self as usize]
    }

    #[inline]
    pub fn read(self, text: &str) -> Option<Number<'_>> {
        match Plain::of(text) {
            Some(Plain { scale, .. }) if scale == 0 || self == Self::Point => {
                let style = Style { has_digits: true, has_mark: scale > 0, ..Style::default() };
                Some(Number { plain: text.into(), style })
            }
            _ => self.read_adorned(text),
        }
    }

    fn read_adorned(self, text: &str) -> Option<Number<'_>> {
        let (is_negative, currency, body) = sign_and_currency(text)?;
        let mut plain = String::from(if is_negative { "-" } else { "" });
        if ["nan", "inf", "infinity"].iter().any(|word| body.eq_ignore_ascii_case(word)) {
            return Some(Number { plain: (plain + body).into(), style: Style::default() });
        }
        if !body.starts_with(|first: char| first.is_ascii_digit() || first == self.symbol()) {
            return None;
        }
        let (body, exponent) = body.split_at(body.find(['e', 'E']).unwrap_or(body.len()));
        let (whole, fraction) = body.split_once(self.symbol()).unwrap_or((body, ""));
        let (has_mark, is_grouped) = (whole.len() < body.len(), !is_digits(whole));
        if !is_digits(fraction) || is_grouped && !self.is_in_groups(whole) {
            return None;
        }
        plain.extend(whole.chars().filter(char::is_ascii_digit));
        let digits = plain.len() - usize::from(is_negative);
        if has_mark {
            plain.extend([".", fraction]);
        }
        plain.push_str(exponent);
        plain.parse::<f64>().ok().filter(|value| value.is_finite())?;

        let has_fraction = has_mark || !exponent.is_empty();
        let is_telephone = text.starts_with('+') && digits >= 7;
        let is_address = body.parse::<std::net::Ipv4Addr>().is_ok();
        let style = Style {
            has_digits: true,
            has_mark,
            is_grouped,
            is_code: digits > 1 && whole.starts_with('0')
                || !has_fraction && (is_telephone || is_address),
            currency,
        };
        Some(Number { plain: plain.into(), style })
    }

    /// Groups of three digits or, as in India, of two before the last.
    fn is_in_groups(self, whole: &str) -> bool {
        let Some(separator) = whole.chars().find(|character| !character.is_ascii_digit()) else {
            return false;
        };
        let groups: Vec<_> = whole.split(separator).collect();
        let [first, middle @ .., last] = &groups[..] else { return false };
        let all_of = |size| {
            (1..=size).contains(&first.len()) && middle.iter().all(|group| group.len() == size)
        };
        ([self.other().symbol(), '\'', '’'].contains(&separator) || SPACES.contains(&separator))
            && groups.iter().all(|group| is_digits(group))
            && !first.starts_with('0')
            && last.len() == 3
            && (all_of(3) || separator == ',' && all_of(2))
    }
}

/// Whether it is negative, its currency, and the rest. There may be one of each, on either side.
fn sign_and_currency(mut text: &str) -> Option<(bool, Option<char>, &str)> {
    let (mut is_negative, mut currency) = (None, None);
    loop {
        let bracketed = text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')'));
        let minus = text.strip_prefix(MINUSES).or_else(|| text.strip_suffix(MINUSES));
        let signed = bracketed.or(minus).map(|rest| (true, rest));
        let ends = [text.chars().next()?, text.chars().next_back()?];
        if is_negative.is_none()
            && let Some((sign, rest)) = signed.or_else(|| Some((false, text.strip_prefix('+')?)))
        {
            (is_negative, text) = (Some(sign), rest);
        } else if currency.is_none()
            && let Some(symbol) = ends.into_iter().find(|end| CURRENCIES.contains(end))
        {
            let rest = text.strip_prefix(symbol).or_else(|| text.strip_suffix(symbol))?;
            (currency, text) = (Some(symbol), rest.trim_matches(SPACES));
        } else {
            return Some((is_negative == Some(true), currency, text));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Mark;

    #[test]
    fn each_spelling_has_its_value_under_each_mark() {
        for (text, point, comma) in [
            ("-12", "-12", "-12"),
            ("1.234", "1.234", "1234"),
            ("1,234,567.5", "1234567.5", ""),
            ("12,34,567", "1234567", ""),
            ("1\u{a0}234,5 €", "", "1234.5"),
            ("1'234.5", "1234.5", ""),
            ("($1,200.00)", "-1200.00", ""),
            ("$-5", "-5", "-5"),
            ("5,5-", "", "-5.5"),
            ("\u{2212}.5e-3", "-.5e-3", ""),
            ("0,125", "", "0.125"),
            ("-Inf", "-Inf", "-Inf"),
        ] {
            let plain = Mark::ALL.map(|mark| mark.read(text).map(|n| n.plain).unwrap_or_default());
            assert_eq!(plain, [point, comma], "{text}");
        }
    }

    #[test]
    fn near_misses_are_no_numbers() {
        for text in ["", "-", ".", "$", "1e", "1e999", "--1", "1.2.3", "1,23,4", "5%", "$5€", "1 2"]
        {
            assert!(Mark::ALL.iter().all(|mark| mark.read(text).is_none()), "{text}");
        }
    }
}
