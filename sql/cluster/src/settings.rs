//! The settings that travel with a query.

use datafusion::common::config::ConfigOptions;
use datafusion::common::{config_datafusion_err, config_err};
use http::{HeaderMap, HeaderValue};
use url::form_urlencoded;

use crate::Result;

const HEADER: &str = "lanesql-settings";

/// Those of DataFusion's own that a plan does not carry, and that shape its batches or its answer.
const EXECUTION: [&str; 3] = ["batch_size", "enable_ansi_mode", "time_zone"];

/// Operators set a batch's memory aside before they have its rows, and a failure to get it ends the process.
const MOST_BATCH_ROWS: usize = 1 << 20;

fn travels(key: &str) -> bool {
    match key.strip_prefix("datafusion.execution.") {
        Some(name) => EXECUTION.contains(&name),
        None => key.starts_with("gpu.") && key != "gpu.device",
    }
}

pub fn to_headers(options: &ConfigOptions) -> Result<HeaderMap> {
    let entries = options.entries().into_iter().filter(|entry| travels(&entry.key));
    let pairs = entries.filter_map(|entry| Some((entry.key, entry.value?)));
    let text = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    let value = HeaderValue::try_from(text).map_err(|error| config_datafusion_err!("{error}"))?;
    let mut headers = HeaderMap::new();
    headers.insert(HEADER, value);
    Ok(headers)
}

pub fn set_from(headers: &HeaderMap, options: &mut ConfigOptions) -> Result<()> {
    let text = headers.get(HEADER).map_or(&[][..], HeaderValue::as_bytes);
    form_urlencoded::parse(text).try_for_each(|(key, value)| match travels(&key) {
        true => options.set(&key, &value),
        false => Err(config_datafusion_err!("a client cannot set {key}")),
    })?;
    match options.execution.batch_size.get() {
        ..=MOST_BATCH_ROWS => Ok(()),
        _ => config_err!("it takes a batch_size of at most {MOST_BATCH_ROWS}"),
    }
}
