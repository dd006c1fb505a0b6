//! The settings that travel with a query. All others have had their effect once it is planned.

use datafusion::common::config::ConfigOptions;
use datafusion::common::config_datafusion_err;
use http::{HeaderMap, HeaderValue};
use url::form_urlencoded;

use crate::Result;

const HEADER: &str = "lanesql-settings";

const TRAVELLING: [&str; 6] = [
    "gpu.mode",
    "gpu.memory_limit",
    "gpu.cache",
    "datafusion.execution.batch_size",
    "datafusion.execution.enable_ansi_mode",
    "datafusion.execution.time_zone",
];

pub fn to_headers(options: &ConfigOptions) -> Result<HeaderMap> {
    let entries = options.entries().into_iter().filter(|entry| TRAVELLING.contains(&&*entry.key));
    let pairs = entries.filter_map(|entry| Some((entry.key, entry.value?)));
    let text = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    let value = HeaderValue::try_from(text).map_err(|error| config_datafusion_err!("{error}"))?;
    let mut headers = HeaderMap::new();
    headers.insert(HEADER, value);
    Ok(headers)
}

pub fn set_from(headers: &HeaderMap, options: &mut ConfigOptions) -> Result<()> {
    let text = headers.get(HEADER).map_or(&[][..], HeaderValue::as_bytes);
    form_urlencoded::parse(text).try_for_each(|(key, value)| match TRAVELLING.contains(&&*key) {
        true => options.set(&key, &value),
        false => Err(config_datafusion_err!("a client cannot set {key}")),
    })
}
