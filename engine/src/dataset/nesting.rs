//! Finds the values of nested records and arrays in struct and list columns.

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::DFSchema;
use datafusion::functions::core::expr_fn::get_field;
use datafusion::functions_nested::expr_fn::{array_element, array_length};
use datafusion::logical_expr::{Expr as Logical, lit, when};
use lanesql_gpu_ops::element_field;

use crate::symbolic::child_name;

/// A column, or a value inside one.
#[derive(Clone)]
pub struct Place {
    pub value: Logical,
    /// Its type, and its name for an error.
    pub field: Field,
    /// The position of the column that it is, unless it is inside one.
    pub column: Option<usize>,
    /// The lists on the way to it, each with the length of the array that it is read as.
    pub lists: Vec<(Logical, usize)>,
}

impl Place {
    pub fn column(schema: &DFSchema, position: usize) -> Self {
        let (value, field) =
            (schema.qualified_field(position).into(), Field::clone(schema.field(position)));
        Self { value, field, column: Some(position), lists: Vec::new() }
    }

    /// True, or NULL where one of its lists has another length than its array. None if it is in no list.
    pub fn fits(&self) -> Option<Logical> {
        let fits = |(list, length): &(Logical, usize)| {
            array_length(list.clone()).eq(lit(*length as u64)).is_not_false()
        };
        when(self.lists.iter().map(fits).reduce(Logical::and)?, lit(true)).end().ok()
    }

    fn inside(&self, step: &str, value: Logical, field: &Field) -> Self {
        let is_nullable = self.field.is_nullable() || field.is_nullable();
        let field = Field::new(
            format!("{}{step}", self.field.name()),
            field.data_type().clone(),
            is_nullable,
        );
        Self { value, field, column: None, lists: self.lists.clone() }
    }

    /// The place of the value named `wanted`, if this one is named `name`. `all` are the wanted fields.
    fn find(self, name: &str, wanted: &str, all: &[Field]) -> Option<Self> {
        if !is_within(wanted, name) {
            return None;
        }
        if let DataType::Struct(fields) = self.field.data_type() {
            return fields.iter().find_map(|field| {
                let (own, whole) = (field.name(), self.value.clone());
                let value =
                    when(whole.clone().is_not_null(), get_field(whole, own.as_str())).end().ok()?;
                self.inside(&format!(".{own}"), value, field).find(
                    &child_name(name, own),
                    wanted,
                    all,
                )
            });
        }
        let Some(element) = element_field(self.field.data_type()) else {
            return (name == wanted).then_some(self);
        };
        let names = (0_usize..).map(|index| child_name(name, &index.to_string()));
        let names = Vec::from_iter(
            names.take_while(|own| all.iter().any(|field| is_within(field.name(), own))),
        );
        let index = names.iter().position(|own| is_within(wanted, own))?;
        let value = array_element(self.value.clone(), lit(index as i64 + 1));
        let mut inner = self.inside(&format!("[{}]", index + 1), value, element);
        inner.lists.push((self.value, names.len()));
        inner.find(&names[index], wanted, all)
    }
}

/// Whether `name` is `outer`, or that of a value inside it.
fn is_within(name: &str, outer: &str) -> bool {
    outer.is_empty()
        || name.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
}

/// The place of each of `wanted`, if all have one and some are in nested columns. A column goes by its
/// name, by its position in a tuple, or for the whole value if it is the only one.
pub fn places(wanted: &[Field], schema: &DFSchema) -> Option<Vec<Place>> {
    let count = schema.fields().len();
    let is_tuple =
        wanted.iter().any(|field| is_within(field.name(), &format!("_{}", count.max(1) - 1)));
    let names = |position: usize| {
        let own = Some(schema.field(position).name().clone());
        [own, is_tuple.then(|| format!("_{position}")), (count == 1).then(String::new)]
    };
    let place = |field: &Field| {
        let nested = || {
            (0..count).find_map(|position| {
                let mut names = names(position).into_iter().flatten();
                names.find_map(|name| {
                    Place::column(schema, position).find(&name, field.name(), wanted)
                })
            })
        };
        let plain = schema.as_arrow().index_of(field.name()).ok();
        plain.map(|position| Place::column(schema, position)).or_else(nested)
    };
    let places: Vec<_> = wanted.iter().map(place).collect::<Option<_>>()?;
    places.iter().any(|place| place.column.is_none()).then_some(places)
}
