//! Where DataFusion's answer is not SQL's, as PostgreSQL and DuckDB give it. Each module corrects one kind
//! of fault, and `tests/suite/corrections/` shows for each that stock DataFusion still has it.
//!
//! Corrections come before routing, so the CPU, the device and workers agree. Most are rules and
//! settings, which [`WithCorrections`] adds to any session. Those that need the statement itself are
//! called by [`Session::sql`](crate::Session::sql): `syntax`, `using`, `set_operations`, `keys`,
//! `views`, `prepared` and `draws`, and the literals of `times`.

mod acosh;
pub mod aggregates;
mod canonical;
mod casts;
mod decimals;
mod dependencies;
mod dictionaries;
pub mod draws;
pub mod edits;
pub mod expressions;
mod grouping_sets;
mod growth;
mod guards;
mod having;
mod in_lists;
mod join_keys;
pub mod keys;
mod lengths;
pub mod list_searches;
mod null_keys;
mod opaque;
mod overflow;
mod padding;
pub mod parquet;
mod partition_keys;
pub mod prepared;
mod pushdown;
mod replacements;
pub mod sample;
pub mod set_operations;
mod similar_to;
mod simplify;
mod sink;
pub mod stand_in;
mod structs;
mod subqueries;
pub mod syntax;
mod text_scans;
pub mod times;
mod top_k;
pub mod using;
mod values;
pub mod views;
mod windows;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::optimizer::AnalyzerRule;
use lanesql_engine::identity::identifying;

use expressions::Expressions;
use stand_in::StandIn;

/// Gives a DataFusion session of your own SQL's answers where DataFusion's differ: checked integer
/// arithmetic, three-valued subqueries, `DELETE` and `UPDATE` of just the rows that are selected, and
/// the rest of `docs/answers.md`. A [`Session`](crate::Session) has them already.
///
/// ```
/// use lanesql::datafusion::{execution::SessionStateBuilder, prelude::SessionContext};
/// use lanesql::{GpuOptions, WithCorrections, WithGpu};
///
/// # #[tokio::main]
/// # async fn main() -> lanesql::Result<()> {
/// let state = SessionStateBuilder::new().with_default_features();
/// let context = SessionContext::from(state.with_corrections().with_gpu(GpuOptions::default()).build());
/// let sum = context.sql("SELECT 9223372036854775807 + 1").await?.collect().await;
/// assert!(sum.unwrap_err().to_string().contains("overflow"));
/// # Ok(()) }
/// ```
pub trait WithCorrections: sealed::Sealed {
    /// Adds the rules and settings. Call it once: after `with_config`, `with_runtime_env` and whatever
    /// replaces DataFusion's rules, and before `with_gpu`.
    fn with_corrections(self) -> Self;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::SessionStateBuilder {}
}

/// DataFusion's own rules for subqueries, which find none left.
const SUPERSEDED: [&str; 3] =
    ["rewrite_set_comparison", "decorrelate_predicate_subquery", "decorrelate_lateral_join"];

impl WithCorrections for SessionStateBuilder {
    fn with_corrections(mut self) -> Self {
        let options = self.config().get_or_insert_default().options_mut();
        // `SELECT * FROM (SELECT ... ORDER BY x) LIMIT 3` must keep its sort.
        options.sql_parser.enable_subquery_sort_elimination = false;
        // The filter that is made for `min(a)` would also skip the rows that `max(b * 2)` needs.
        options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
        // A join that makes a filter waits until all of its partitions have been started. A join above it
        // never starts one for which it has no rows of its own, and then the query never ends.
        options.optimizer.enable_join_dynamic_filter_pushdown = false;
        // The two planners disagree on whether such a value as `p IS NOT FALSE` can be NULL.
        options.execution.skip_physical_aggregate_schema_check = true;
        // Subqueries are unnested before the optimizer runs, which saves that one of its three passes.
        options.optimizer.max_passes = options.optimizer.max_passes.min(2);
        parquet::set_defaults(&mut options.execution.parquet);
        if let Some(tables) = self.table_options() {
            parquet::set_defaults(&mut tables.parquet.global);
        }
        *self.runtime_env() = identifying(self.runtime_env().take());
        let planners = self.expr_planners().get_or_insert_default();
        planners.insert(0, Arc::new(times::Operators));
        planners.push(Arc::new(syntax::NamedParts));
        self.table_functions().iter_mut().for_each(times::series::install);
        self.relation_planners().get_or_insert_default().push(Arc::new(sample::Sampler));

        let analyzer = &mut self.analyzer().get_or_insert_default().rules;
        let first = first_place(analyzer);
        analyzer.splice(first..first, before_coercion());
        analyzer.extend(after_coercion());

        let optimizer = &mut self.optimizer().get_or_insert_default().rules;
        optimizer.retain(|rule| !SUPERSEDED.contains(&rule.name()));
        for rule in optimizer.iter_mut() {
            let rewrite = match rule.name() {
                "simplify_expressions" => simplify::rewrite,
                "push_down_filter" => having::rewrite,
                "single_distinct_aggregation_to_group_by" => aggregates::distinct::rewrite,
                _ => continue,
            };
            *rule = Arc::new(StandIn { stock: rule.clone(), rewrite });
        }
        dependencies::install(optimizer);
        null_keys::install(optimizer);
        optimizer.push(Arc::new(join_keys::QualifiedKeys));
        optimizer.push(Arc::new(partition_keys::EscapedKeys));

        let physical = &mut self.physical_optimizers().get_or_insert_default().rules;
        physical.insert(0, Arc::new(padding::Padding));
        pushdown::guard(physical);
        top_k::install(physical);
        physical.push(Arc::new(text_scans::PinFiles));
        physical.push(Arc::new(guards::Guards));
        self
    }
}

type Rule = Arc<dyn AnalyzerRule + Send + Sync>;

/// The earliest place for a rule that rewrites expressions. DataFusion must first find the argument of each
/// `grouping(...)` among the keys, as both are written.
pub(crate) fn first_place(rules: &[Rule]) -> usize {
    rules
        .iter()
        .position(|rule| rule.name() == "resolve_grouping_function")
        .map_or(0, |place| place + 1)
}

/// These may change a value's type, or whether it can be NULL.
fn before_coercion() -> [Rule; 9] {
    let types = Expressions {
        name: "correct_types",
        corrections: &[
            casts::expand_arrow_cast,
            dictionaries::unpack,
            structs::null_fields,
            subqueries::nullable_scalar,
            times::fine_origin,
            times::common_type,
            times::common_with_subquery,
            times::intervals::by_length,
        ],
    };
    [
        Arc::new(subqueries::Namesakes),
        Arc::new(edits::Edits),
        Arc::new(parquet::ListedTables),
        Arc::new(values::Values),
        Arc::new(structs::UnnestedStructs),
        Arc::new(times::Relations),
        Arc::new(aggregates::input_order::InputOrder),
        Arc::new(types),
        Arc::new(grouping_sets::NamedKeys),
    ]
}

fn after_coercion() -> [Rule; 5] {
    let operations = Expressions {
        name: "correct_operations",
        corrections: &[
            times::operations,
            decimals::of_literal,
            casts::checked,
            times::intervals::added_in_zone,
            overflow::checked,
            decimals::checked,
            acosh::of_any_float,
            times::parsing::in_zone,
            times::parsing::of_seconds,
            times::durations::part,
            replacements::as_text,
            canonical::operands,
            in_lists::varying_items,
            lengths::never_negative,
            list_searches::strict,
            similar_to::as_regex,
            simplify::lazy_case,
            windows::lazy_filter,
            windows::ignore_nulls,
            aggregates::lazy_arguments,
            aggregates::refuse_distinct,
            aggregates::corrected,
            growth::operand_once,
        ],
    };
    [
        Arc::new(draws::DrawnOnce),
        Arc::new(subqueries::Subqueries),
        Arc::new(canonical::Keys),
        Arc::new(windows::WideRanges),
        Arc::new(operations),
    ]
}

/// The scalar function of lanesql's own that has this name, for a worker that is sent a call of it.
#[cfg(feature = "cluster")]
pub fn scalar_function(name: &str) -> Option<Arc<datafusion::logical_expr::ScalarUDF>> {
    let functions = [
        &acosh::ACOSH,
        &times::parsing::PARSE_IN_ZONE,
        &canonical::CANONICAL,
        &casts::CAST,
        &casts::TRY_CAST,
        &decimals::WITHIN,
        &growth::BETWEEN,
        &growth::OR_ELSE,
        &in_lists::VARYING,
        &lengths::AT_LEAST_ZERO,
        &list_searches::HAS,
        &list_searches::HAS_ALL,
        &list_searches::HAS_ANY,
        &opaque::OPAQUE,
        &overflow::ADD,
        &overflow::SUBTRACT,
        &overflow::MULTIPLY,
        &replacements::REPLACE,
        &similar_to::TO_REGEX,
        &subqueries::SINGLE_ROW,
        &times::DATE_BIN,
        &times::DATE_TRUNC,
        &lanesql_engine::own::calendar::ADD_IN_ZONE,
        &times::intervals::LENGTH,
    ];
    functions
        .into_iter()
        .find(|function| function.name() == name)
        .map(|function| Arc::clone(function))
}
