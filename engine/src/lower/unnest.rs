//! Makes rows of a list's elements, and columns of a struct's fields.

use datafusion::common::NullHandling;
use datafusion::physical_plan::unnest::{ListUnnest, UnnestExec};
use lanesql_gpu_ops::{Elements, Keeps, Result};

use super::{Context, lower_input};
use crate::error::decline;
use crate::fragment::{Fragment, Node};

pub fn lower_unnest(unnest: &UnnestExec, context: Context) -> Result<Fragment> {
    let mut rows = lower_input(unnest.input(), context)?;
    match unnest.list_column_indices() {
        [] => {}
        &[ListUnnest { index_in_input_schema, depth: 1 }] => {
            rows = expanded(rows, index_in_input_schema, unnest.options().null_handling)?;
        }
        _ => return Err(decline!("unnesting has a kernel only for one list at a time")),
    }
    for (position, output) in std::mem::take(&mut rows.outputs).into_iter().enumerate() {
        let is_split = unnest.struct_column_indices().contains(&position);
        rows.outputs.extend(if is_split { output.fields()? } else { vec![output] });
    }
    Ok(rows)
}

/// A row for each element of the list at `position`, which takes that list's place.
fn expanded(mut rows: Fragment, position: usize, nulls: NullHandling) -> Result<Fragment> {
    let list = rows.outputs[position].clone();
    // That of a dataset's `flat_map` is never written out.
    if list.encoded().is_none()
        && nulls == NullHandling::Drop
        && let Ok(element) = list.new_element()
    {
        rows.outputs[position] = element.clone();
        return Ok(rows.wrap(|input| Node::Expand { input, element, list }));
    }
    let Elements { offsets, offset, value } = list.elements(match nulls {
        NullHandling::Drop => Keeps::Neither,
        NullHandling::Preserve => Keeps::Nulls,
        NullHandling::PreserveAndExpandEmpty => Keeps::Both,
    })?;
    rows.outputs[position] = value;
    // Otherwise a sort or a join table would store the whole list for each of its elements.
    rows.wrap(|input| Node::Expand { input, element: offset, list: offsets })
        .with_plain_output(position)
}
