//! Checks a query's answer against the baseline's, and against the official one.

use lanesql::arrow::array::RecordBatch;
use lanesql::arrow::datatypes::{DataType, SchemaRef};
use lanesql::datafusion::logical_expr::LogicalPlan;

use crate::Result;
use crate::output::text_rows;

/// Floats may differ by this share of their size, since sums of them depend on the rows' order.
const FLOAT_TOLERANCE: f64 = 1e-9;

/// The official answers are rounded to two places.
const HALF_A_CENT: f64 = 0.005_001;

/// The official Q17 is 348406.02, where 2438842.38 / 7 is 348406.054.
const OFFICIAL_FLOAT_TOLERANCE: f64 = 1e-7;

type Row = Vec<String>;

pub struct Answer {
    schema: SchemaRef,
    rows: Vec<Row>,
    /// The columns of the ORDER BY. Rows that are equal in them may come in any order.
    order: Vec<usize>,
}

impl Answer {
    pub fn new(plan: &LogicalPlan, batches: &[RecordBatch]) -> Result<Self> {
        let rows = batches.iter().map(text_rows).collect::<lanesql::Result<Vec<_>>>()?.concat();
        let or_null = |value: Option<String>| value.unwrap_or_else(|| "NULL".to_owned());
        let rows = rows.into_iter().map(|row| row.into_iter().map(or_null).collect()).collect();
        Ok(Self { schema: plan.schema().inner().clone(), rows, order: order_columns(plan) })
    }

    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    /// How this differs from another engine's answer, if it does.
    pub fn difference_from(&self, expected: &Self) -> Option<String> {
        if !self.types().eq(expected.types()) {
            return Some(format!("the columns are {}, not {}", self.schema, expected.schema));
        }
        self.difference(&expected.rows, |column, ours, theirs| {
            ours == theirs
                || self.data_type(column).is_floating()
                    && are_close(ours, theirs, 0.0, FLOAT_TOLERANCE)
        })
    }

    /// How this differs from the official answer at scale factor 1, if it does.
    pub fn difference_from_official(&self, query: u8) -> Option<String> {
        let table = tpchgen::q_and_a::answers_sf1::answer(query.into()).unwrap_or_default();
        let lines = table.lines().filter(|line| !line.is_empty()).skip(1);
        let expected: Vec<Row> = lines
            .map(|line| line.split('|').map(|cell| cell.trim().to_owned()).collect())
            .collect();
        self.difference(&expected, |column, ours, theirs| match self.data_type(column) {
            // tpchgen's copy of this answer lacks the last two digits of each key.
            _ if (query, column) == (11, 0) => {
                ours.get(..ours.len().saturating_sub(2)) == Some(theirs)
            }
            DataType::Decimal128(..) => are_close(ours, theirs, HALF_A_CENT, 4.0 * f64::EPSILON),
            DataType::Float64 => are_close(ours, theirs, HALF_A_CENT, OFFICIAL_FLOAT_TOLERANCE),
            _ => ours.trim() == theirs,
        })
    }

    fn types(&self) -> impl Iterator<Item = &DataType> {
        self.schema.fields().iter().map(|field| field.data_type())
    }

    fn data_type(&self, column: usize) -> &DataType {
        self.schema.field(column).data_type()
    }

    fn difference(
        &self,
        expected: &[Row],
        agree: impl Fn(usize, &str, &str) -> bool,
    ) -> Option<String> {
        if self.rows.len() != expected.len() {
            return Some(format!("there are {} rows, not {}", self.rows.len(), expected.len()));
        }
        let same = |ours: &Row, theirs: &Row| {
            ours.len() == theirs.len()
                && (0..ours.len()).all(|column| agree(column, &ours[column], &theirs[column]))
        };
        let mut expected = expected.iter();
        for tied in
            self.rows.chunk_by(|a, b| self.order.iter().all(|&column| a[column] == b[column]))
        {
            let mut unmatched: Vec<_> = expected.by_ref().take(tied.len()).collect();
            for ours in tied {
                match unmatched.iter().position(|theirs| same(ours, theirs)) {
                    Some(position) => unmatched.remove(position),
                    None => return Some(format!("{ours:?} stands in place of {:?}", unmatched[0])),
                };
            }
        }
        None
    }
}

fn are_close(a: &str, b: &str, absolute: f64, relative: f64) -> bool {
    let (Ok(a), Ok(b)) = (a.parse::<f64>(), b.parse::<f64>()) else {
        return false;
    };
    (a - b).abs() <= absolute + relative * b.abs()
}

fn order_columns(plan: &LogicalPlan) -> Vec<usize> {
    match plan {
        LogicalPlan::Limit(limit) => order_columns(&limit.input),
        LogicalPlan::Sort(sort) => {
            let columns = sort.expr.iter().filter_map(|key| key.expr.try_as_col());
            columns.filter_map(|column| plan.schema().maybe_index_of_column(column)).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn answer(sql: &str) -> Answer {
        let rows = lanesql::Session::new().sql(sql).await.unwrap();
        Answer::new(&rows.logical_plan().clone(), &rows.collect().await.unwrap()).unwrap()
    }

    #[tokio::test]
    async fn only_tied_rows_may_change_places() {
        let mut ours =
            answer("SELECT * FROM (VALUES (1, 'a'), (1, 'b'), (2, 'c')) ORDER BY 1 LIMIT 5").await;
        let theirs = answer("VALUES (1, 'b'), (1, 'a'), (2, 'c')").await;
        assert_eq!(ours.difference_from(&theirs), None);
        ours.rows.reverse();
        assert_eq!(
            ours.difference_from(&theirs).unwrap(),
            r#"["2", "c"] stands in place of ["1", "b"]"#
        );
        ours.rows.pop();
        assert_eq!(ours.difference_from(&theirs).unwrap(), "there are 2 rows, not 3");
    }

    #[tokio::test]
    async fn a_cent_off_the_official_answer_is_wrong() {
        let revenue =
            async |value| answer(&format!("SELECT CAST('{value}' AS DECIMAL(38, 4))")).await;
        assert_eq!(revenue("123141078.2283").await.difference_from_official(6), None);
        assert!(revenue("123141078.2383").await.difference_from_official(6).is_some());
    }
}
