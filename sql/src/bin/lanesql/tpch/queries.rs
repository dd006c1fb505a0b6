//! The 22 queries, with the parameters that the specification gives for validation.

macro_rules! texts {
    ($($number:literal)*) => { [$(include_str!(concat!("queries/q", $number, ".sql"))),*] };
}

const TEXTS: [&str; 22] = texts!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22);

pub struct Query {
    pub number: u8,
    pub sql: String,
}

/// The queries with these numbers, or all of them if there are no numbers.
pub fn select(numbers: &[u8], scale: f64) -> Vec<Query> {
    // Q11's share of the total is the one parameter that depends on the scale.
    let query = |(number, text): (u8, &str)| Query {
        number,
        sql: text.replace("{fraction}", &format!("{:.10}", 0.0001 / scale)),
    };
    (1..)
        .zip(TEXTS)
        .filter(|(number, _)| numbers.is_empty() || numbers.contains(number))
        .map(query)
        .collect()
}
