//! Lets a field of a struct be named in any letter case, where only one field can be meant.

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, DFSchema, ScalarValue, TableReference};
use datafusion::functions::core::expr_fn::get_field;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawFieldAccessExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, GetFieldAccess};
use itertools::Itertools;

use super::binding::are_twins;
use crate::Result;

/// It comes before DataFusion's planners.
#[derive(Debug)]
pub struct FieldsInAnyCase;

/// The field that `name` means, if `whole` is a struct.
fn find<'a>(whole: &'a DataType, name: &str) -> Option<&'a Field> {
    let DataType::Struct(fields) = whole else { return None };
    let twin = || fields.iter().filter(|field| are_twins(field.name(), name)).exactly_one().ok();
    Some(fields.find(name).map(|(_, field)| field).or_else(twin)?)
}

impl ExprPlanner for FieldsInAnyCase {
    fn plan_compound_identifier(
        &self,
        column: &Field,
        table: Option<&TableReference>,
        names: &[String],
    ) -> Result<PlannerResult<Vec<Expr>>> {
        let start = (Expr::Column(Column::from((table, column))), column);
        let found = names.iter().try_fold(start, |(value, whole), name| {
            let field = find(whole.data_type(), name)?;
            Some((get_field(value, field.name().as_str()), field))
        });
        Ok(found.map_or(PlannerResult::Original(Vec::new()), |(value, _)| {
            PlannerResult::Planned(value)
        }))
    }

    fn plan_field_access(
        &self,
        mut access: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        if let GetFieldAccess::NamedStructField { name: ScalarValue::Utf8(Some(name)) } =
            &mut access.field_access
            && let Ok(whole) = access.expr.get_type(schema)
            && let Some(field) = find(&whole, name)
        {
            name.clone_from(field.name());
        }
        Ok(PlannerResult::Original(access))
    }
}
