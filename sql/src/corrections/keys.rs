//! A key that is declared is enforced. DataFusion only believes it, and optimizes by it.
//!
//! It also takes a `UNIQUE` column for a key though that may have many NULLs, so it is not told of those.
//!
//! Upstream: apache/datafusion#23821.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Constraint, Constraints, exec_err, not_impl_err};
use datafusion::datasource::{MemTable, TableType};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{CreateMemoryTable, Expr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{DataFrame, SessionContext};
use itertools::Itertools;
use tokio::sync::Mutex;

use super::{canonical, sink};
use crate::Result;

/// A table in memory that has a `PRIMARY KEY` or a `UNIQUE` constraint. Clones share their rows.
#[derive(Debug, Clone)]
pub struct KeyedTable {
    pub rows: Arc<MemTable>,
    /// Whoever changes the rows holds this first.
    pub keys: Arc<Mutex<Keys>>,
}

/// The values that each key has in some rows.
#[derive(Debug)]
pub struct Keys(Vec<(Constraint, HashSet<Box<[u8]>>)>);

fn columns(key: &Constraint) -> &[usize] {
    let (Constraint::PrimaryKey(columns) | Constraint::Unique(columns)) = key;
    columns
}

impl Keys {
    /// The same keys, of no rows.
    pub fn emptied(&self) -> Self {
        Self(self.0.iter().map(|(key, _)| (key.clone(), HashSet::new())).collect())
    }

    /// Adds the keys of `batches`: all of them or, if one is there twice, none.
    pub fn add<'a>(&mut self, batches: impl IntoIterator<Item = &'a RecordBatch>) -> Result<()> {
        let mut added = self.emptied();
        for batch in batches {
            for ((key, old), (_, new)) in self.0.iter().zip(&mut added.0) {
                let values = columns(key)
                    .iter()
                    .map(|&column| canonical::of_array(batch.column(column)))
                    .collect::<Result<Vec<_>>>()?;
                let fields = values.iter().map(|values| SortField::new(values.data_type().clone()));
                let rows = RowConverter::new(fields.collect())?.convert_columns(&values)?;
                let nulls = values.iter().fold(None, |nulls, values| {
                    NullBuffer::union(nulls.as_ref(), values.logical_nulls().as_ref())
                });
                let mut whole = (0..batch.num_rows())
                    .filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
                if let Some(row) = whole.find(|&row| {
                    old.contains(rows.row(row).data()) || !new.insert(rows.row(row).data().into())
                }) {
                    return duplicate(key, batch, row);
                }
            }
        }
        self.0.iter_mut().zip(added.0).for_each(|((_, old), (_, new))| old.extend(new));
        Ok(())
    }
}

fn duplicate(key: &Constraint, batch: &RecordBatch, row: usize) -> Result<()> {
    let names =
        columns(key).iter().map(|&column| batch.schema_ref().field(column).name()).join(", ");
    let values: Vec<_> = columns(key)
        .iter()
        .map(|&column| array_value_to_string(batch.column(column), row))
        .try_collect()?;
    let kind = if matches!(key, Constraint::PrimaryKey(_)) { "PRIMARY KEY" } else { "UNIQUE" };
    exec_err!(
        "the duplicate key ({}) violates {kind} ({names}); nothing was changed",
        values.join(", ")
    )
}

impl KeyedTable {
    /// The table that `create` asks for, with its first rows.
    pub async fn new(create: &CreateMemoryTable, context: &SessionContext) -> Result<Self> {
        let rows = DataFrame::new(context.state(), create.input.as_ref().clone());
        let is_primary = |column: usize| {
            create.constraints.iter().any(
                |key| matches!(key, Constraint::PrimaryKey(columns) if columns.contains(&column)),
            )
        };
        let fields = rows.schema().fields().iter().enumerate();
        let fields = fields.map(|(column, field)| {
            field.as_ref().clone().with_nullable(field.is_nullable() && !is_primary(column))
        });
        let schema = Arc::new(Schema::new(fields.collect_vec()));

        let has_no_nulls = |key: &&Constraint| {
            columns(key).iter().all(|&column| !schema.field(column).is_nullable())
        };
        let told = Constraints::new_unverified(
            create.constraints.iter().filter(has_no_nulls).cloned().collect(),
        );
        let defaults = create.column_defaults.iter().cloned().collect();
        let table = Self {
            rows: Arc::new(
                MemTable::try_new(schema, vec![Vec::new()])?
                    .with_constraints(told)
                    .with_column_defaults(defaults),
            ),
            keys: Arc::new(Mutex::new(Keys(
                create.constraints.iter().map(|key| (key.clone(), HashSet::new())).collect(),
            ))),
        };
        table.append(rows.collect().await?).await?;
        Ok(table)
    }

    async fn append(&self, batches: Vec<RecordBatch>) -> Result<u64> {
        // This refuses a NULL where the table has none.
        let own =
            |batch: RecordBatch| RecordBatch::try_new(self.rows.schema(), batch.columns().to_vec());
        let batches: Vec<_> = batches.into_iter().map(own).try_collect()?;
        let (mut keys, mut stored) = (self.keys.lock().await, self.rows.batches[0].write().await);
        keys.add(&batches)?;
        let rows = batches.iter().map(|batch| batch.num_rows() as u64).sum();
        stored.extend(batches);
        Ok(rows)
    }
}

type Plan = Arc<dyn ExecutionPlan>;

#[async_trait]
impl TableProvider for KeyedTable {
    fn schema(&self) -> SchemaRef {
        self.rows.schema()
    }

    fn constraints(&self) -> Option<&Constraints> {
        self.rows.constraints()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn get_column_default(&self, column: &str) -> Option<&Expr> {
        self.rows.get_column_default(column)
    }

    async fn scan(
        &self,
        state: &dyn Session,
        columns: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Plan> {
        self.rows.scan(state, columns, filters, limit).await
    }

    async fn insert_into(&self, _: &dyn Session, rows: Plan, op: InsertOp) -> Result<Plan> {
        if op != InsertOp::Append {
            return not_impl_err!("{op} is not supported for a table in memory");
        }
        let table = self.clone();
        Ok(sink::writing(rows, "insert", move |batches| {
            let table = table.clone();
            async move { table.append(batches).await }
        }))
    }
}
