//! Queries on other processes' devices: a [`Server`] serves one device, and a [`Cluster`] names several.
//!
//! This is the part of `lanesql` behind its `Worker` and `SessionBuilder::with_cluster`, whose
//! documentation has examples. It knows nothing of lanesql's `Session`: a server is handed what it
//! needs of one as [`SessionParts`].
//!
//! `datafusion-distributed`, called "the library" here, cuts plans into stages and moves rows between
//! them. Around it, `client/` decides what is sent and tries again, `codec/` serialises a task's plan,
//! and `worker/` admits that plan and routes it.

mod client;
mod codec;
mod link;
mod report;
mod settings;
mod shuffle;
mod token;
mod transport;
mod worker;

use std::sync::Arc;

use datafusion::error::{DataFusionError as Error, Result};
use datafusion::physical_plan::ExecutionPlan;

pub use client::{Cluster, with_cluster};
pub use codec::OwnFunctions;
pub use token::Token;
pub use worker::{Server, ServerOptions, SessionParts, Tls};

type Plan = Arc<dyn ExecutionPlan>;
