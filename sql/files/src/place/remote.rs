//! Object stores for S3 and HTTP, made when a path first names them.

use std::sync::Arc;

use datafusion::common::plan_err;
use object_store::ObjectStore;
use url::Url;

use crate::Result;

pub fn is_http(url: &str) -> bool {
    url.starts_with("http://") || url.starts_with("https://")
}

#[cfg(not(feature = "remote"))]
pub fn connect(url: &Url) -> Result<Arc<dyn ObjectStore>> {
    plan_err!("{url} has no object store: register one, or build with the feature `remote`")
}

#[cfg(feature = "remote")]
pub fn connect(url: &Url) -> Result<Arc<dyn ObjectStore>> {
    use std::time::Duration;

    use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Setting};
    use object_store::http::HttpBuilder;
    use object_store::{ClientConfigKey, ClientOptions, RetryConfig};

    /// For a whole request, which may be for a row group or a whole file.
    const TIMEOUT: Duration = Duration::from_secs(300);

    // Someone is waiting, so a server that is down is given up on within seconds.
    let retry = RetryConfig { max_retries: 3, ..Default::default() };
    Ok(match url.scheme() {
        "http" | "https" => {
            let client =
                ClientOptions::new().with_allow_http(url.scheme() == "http").with_timeout(TIMEOUT);
            let builder = HttpBuilder::new().with_url(url.as_str()).with_client_options(client);
            Arc::new(builder.with_retry(retry).build()?)
        }
        "s3" | "s3a" => {
            let mut builder = AmazonS3Builder::from_env().with_url(url.as_str()).with_retry(retry);
            let has = |setting| builder.get_config_value(&setting).is_some();
            let has_credentials = has(Setting::AccessKeyId)
                || has(Setting::WebIdentityTokenFile)
                || has(Setting::ContainerCredentialsRelativeUri)
                || has(Setting::ContainerCredentialsFullUri)
                || has(Setting::MetadataEndpoint);
            let has_timeout = std::env::var_os("AWS_TIMEOUT").is_some();
            let endpoints = [Setting::Endpoint, Setting::S3Endpoint];
            let mut endpoints = endpoints.iter().filter_map(|key| builder.get_config_value(key));
            if endpoints.any(|endpoint| endpoint.starts_with("http://")) {
                builder = builder.with_allow_http(true);
            }
            // Otherwise the client would ask the instance metadata service, and wait for it.
            if !has_credentials {
                builder = builder.with_skip_signature(true);
            }
            if !has_timeout {
                let timeout = format!("{}s", TIMEOUT.as_secs());
                builder = builder.with_config(Setting::Client(ClientConfigKey::Timeout), timeout);
            }
            Arc::new(builder.build()?)
        }
        scheme => return plan_err!("{url}: {scheme} is not among s3, http, https and file"),
    })
}
