//! What DataFusion shows only in its debugging output. No other code reads that, so this is the file to
//! check after an upgrade.

use datafusion::physical_expr::window::WindowExpr;
use datafusion::physical_plan::windows::WindowUDFExpr;

/// The flags of a call of a window function that is no aggregate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WindowFlags {
    /// Whether DataFusion has turned the function round to spare a sort.
    pub is_reversed: bool,
    /// Whether the call says `IGNORE NULLS`.
    pub ignores_nulls: bool,
}

/// The flags of `function`. None if the output is not as expected.
pub fn window_flags(function: &WindowUDFExpr) -> Option<WindowFlags> {
    let output = format!("{function:?}");
    let flags = output.rsplit_once("is_reversed: ")?.1.strip_suffix(" }")?;
    let (is_reversed, ignores_nulls) = flags.split_once(", ignore_nulls: ")?;
    Some(WindowFlags {
        is_reversed: is_reversed.parse().ok()?,
        ignores_nulls: ignores_nulls.parse().ok()?,
    })
}

/// Whether a call of an aggregate over a window has a `FILTER`. It is taken to if the output is not as expected.
pub fn has_filter(call: &dyn WindowExpr) -> bool {
    !format!("{call:?}").ends_with("filter: None }")
}
