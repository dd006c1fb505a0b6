//! A session's functions of JSON. The path must be a constant.

use lanesql_gpu_ops::{Expr, JsonForm, JsonStep, Result};

use super::functions::Call;
use super::text_constant;
use crate::error::decline;

pub fn lower(call: &Call) -> Option<Result<Expr>> {
    let form = match call.name {
        "json_extract" => JsonForm::Json,
        "json_extract_string" => JsonForm::Text,
        _ => return None,
    };
    Some(extract(call, form))
}

fn extract(call: &Call, form: JsonForm) -> Result<Expr> {
    let [document, _] = &call.values[..] else { return call.no_kernel() };
    let path = text_constant(&call.arguments[1]).and_then(steps).ok_or_else(|| {
        decline!(
            "a JSON path has a kernel only if it is constant, and counts from an array's start"
        )
    })?;
    call.or_per_entry(document.json_value(&path, form, &call.on_host()?)?)
}

/// Of a path as plans spell it, such as `$.items[0]."unit price"`.
fn steps(path: &str) -> Option<Vec<JsonStep>> {
    let (mut rest, mut steps) = (path.strip_prefix('$')?.chars().peekable(), Vec::new());
    while let Some(mark) = rest.next() {
        let mut name = String::new();
        if mark == '.' && rest.next_if_eq(&'"').is_some() {
            while let Some(character) = rest.next_if(|&next| next != '"') {
                name.push(if character == '\\' { rest.next()? } else { character });
            }
            rest.next()?;
            steps.push(JsonStep::Key(name));
            continue;
        }
        name.extend(std::iter::from_fn(|| {
            rest.next_if(|&next| next.is_alphanumeric() || next == '_')
        }));
        steps.push(match mark {
            '.' if !name.is_empty() => JsonStep::Key(name),
            '[' if rest.next() == Some(']') => JsonStep::Index(name.parse().ok()?),
            _ => return None,
        });
    }
    Some(steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_has_keys_and_indexes() {
        let key = |key: &str| JsonStep::Key(key.to_owned());
        assert_eq!(steps("$"), Some(vec![]));
        assert_eq!(
            steps(r#"$.é_1[12]."a.\"b".c"#),
            Some(vec![key("é_1"), JsonStep::Index(12), key("a.\"b"), key("c")])
        );
        for other in ["a", "$.", "$.*", "$[*]", "$[-1]", "$[1", "$.a-b", r#"$."a"#] {
            assert_eq!(steps(other), None, "{other}");
        }
    }
}
