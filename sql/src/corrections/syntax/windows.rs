//! A window that starts from a named one, as in `OVER (w ORDER BY x)`. DataFusion drops the name.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::common::plan_err;
use sqlparser::ast::{
    Expr, Function, Ident, NamedWindowExpr, Select, WindowSpec, WindowType, visit_expressions_mut,
};

use crate::Result;
use crate::ast::{flow, outcome};

pub fn inherit(select: &mut Select) -> Result<()> {
    let mut named = HashMap::new();
    for definition in &mut select.named_window {
        let mut window = match &definition.1 {
            NamedWindowExpr::WindowSpec(window) => window.clone(),
            NamedWindowExpr::NamedWindow(name) => based_on(name),
        };
        complete(&mut window, &named)?;
        named.insert(key(&definition.0), window.clone());
        definition.1 = NamedWindowExpr::WindowSpec(window);
    }
    if named.is_empty() {
        return Ok(());
    }
    let complete_call = |expr: &mut Expr| match expr {
        Expr::Function(Function { over: Some(WindowType::WindowSpec(window)), .. }) => {
            flow(complete(window, &named))
        }
        _ => ControlFlow::Continue(()),
    };
    outcome(visit_expressions_mut(&mut select.projection, complete_call))?;
    outcome(visit_expressions_mut(&mut select.qualify, complete_call))
}

fn based_on(name: &Ident) -> WindowSpec {
    WindowSpec {
        window_name: Some(name.clone()),
        partition_by: Vec::new(),
        order_by: Vec::new(),
        window_frame: None,
    }
}

fn key(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_lowercase() }
}

fn complete(window: &mut WindowSpec, named: &HashMap<String, WindowSpec>) -> Result<()> {
    let Some(name) = window.window_name.take() else { return Ok(()) };
    let Some(base) = named.get(&key(&name)) else { return plan_err!("there is no window {name}") };
    let repeats_a_part = !window.partition_by.is_empty()
        || !window.order_by.is_empty() && !base.order_by.is_empty()
        || window.window_frame.is_some() && base.window_frame.is_some();
    if repeats_a_part {
        return plan_err!(
            "a window that starts from {name} can only add the ORDER BY or the frame that {name} lacks"
        );
    }
    window.partition_by.clone_from(&base.partition_by);
    window.order_by.extend_from_slice(&base.order_by);
    window.window_frame = window.window_frame.take().or_else(|| base.window_frame.clone());
    Ok(())
}
