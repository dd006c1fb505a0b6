//! Answers one connection's messages.
//!
//! The library's own way to run a query would gather all of its rows first, and could not be cancelled
//! while those are computed. So the two messages that run one are answered here.

mod extended;
mod simple;

use std::fmt::Debug;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use async_trait::async_trait;
use datafusion_postgres::pgwire;
use futures::{Sink, SinkExt};
use parking_lot::Mutex;
use pgwire::api::auth::StartupHandler;
use pgwire::api::cancel::CancelHandler;
use pgwire::api::portal::{Format, PortalExecutionState};
use pgwire::api::query::{ExtendedQueryHandler, SimpleQueryHandler};
use pgwire::api::results::{QueryResponse, Tag};
use pgwire::api::store::PortalStore;
use pgwire::api::{
    ClientInfo, ClientPortalStore, ConnectionHandle, PgWireConnectionState, PgWireServerHandlers,
    SessionExtensions,
};
use pgwire::error::{ErrorInfo, PgWireError, PgWireResult};
use pgwire::messages::response::TransactionStatus;
use pgwire::messages::startup::ParameterStatus;
use pgwire::messages::{PgWireBackendMessage as Message, PgWireFrontendMessage};

use super::client::{Client, Outcome, Step};
use super::errors::{self, CANCELLED, NOT_AUTHORIZED};
use super::login::{Gate, Handshake};
use super::{rows, variables};
use crate::Session;

#[derive(Clone)]
pub struct Connection(Arc<State>);

struct State {
    shared: Session,
    gate: Arc<Gate>,
    handshake: Handshake,
    /// It is set when the login has succeeded. After one that has failed, the library still passes on
    /// the messages that follow, so nothing may be done without this.
    client: OnceLock<Client>,
    /// The portal that the last message described, and its plan, which running it need not make again.
    described: Mutex<Option<(Weak<PortalState>, Step)>>,
}

type PortalState = tokio::sync::Mutex<PortalExecutionState>;

impl Connection {
    pub fn new(shared: Session, gate: Arc<Gate>) -> Self {
        let handshake = gate.handshake(variables::time_zone(&shared));
        Self(Arc::new(State {
            shared,
            gate,
            handshake,
            client: OnceLock::new(),
            described: Mutex::default(),
        }))
    }
}

impl PgWireServerHandlers for Connection {
    fn startup_handler(&self) -> Arc<impl StartupHandler> {
        self.0.clone()
    }

    fn simple_query_handler(&self) -> Arc<impl SimpleQueryHandler> {
        self.0.clone()
    }

    fn extended_query_handler(&self) -> Arc<impl ExtendedQueryHandler> {
        self.0.clone()
    }

    fn cancel_handler(&self) -> Arc<impl CancelHandler> {
        Arc::new(self.0.gate.canceller())
    }
}

impl State {
    fn client(&self) -> PgWireResult<&Client> {
        self.client
            .get()
            .ok_or_else(|| errors::coded(NOT_AUTHORIZED, "the client has not logged in"))
    }

    /// A future that gives an error when the client cancels what it is now asking for, or its time is up.
    async fn interruption(
        &self,
        extensions: &SessionExtensions,
    ) -> PgWireResult<impl Future<Output = PgWireError> + use<>> {
        let timeout = self.client()?.variables.timeout();
        let handle: Option<Arc<ConnectionHandle>> = extensions.get().as_deref().cloned();
        let cancelled = handle.unwrap_or_default().start_query().await;
        Ok(async move {
            tokio::select! {
                Ok(()) = cancelled => PgWireError::QueryCanceled,
                () = tokio::time::sleep(timeout.unwrap_or(Duration::MAX)) => {
                    errors::coded(CANCELLED, "the statement took longer than statement_timeout")
                }
            }
        })
    }

    /// Runs a statement. It gives the response of a query, and sends that of any other.
    async fn run<C>(
        &self,
        socket: &mut C,
        step: Step,
        format: &Format,
    ) -> PgWireResult<Option<QueryResponse>>
    where
        C: ClientInfo + ClientPortalStore + Sink<Message> + Unpin + Send + Sync,
        C::PortalStore: PortalStore,
        C::Error: Debug,
        PgWireError: From<C::Error>,
    {
        let client = self.client()?;
        let columns = step.columns().map(|columns| rows::describe(&columns, format)).transpose()?;
        let earlier_zone = client.variables.get("timezone");
        let outcome = client.run(step).await;
        let status = if client.is_in_block() {
            TransactionStatus::Transaction
        } else {
            TransactionStatus::Idle
        };
        socket.set_transaction_status(status);
        let tag = match outcome.map_err(errors::of)? {
            Outcome::Rows(batches) => {
                return Ok(Some(rows::response(columns.unwrap_or_default(), batches)));
            }
            Outcome::Done { command, rows: Some(count) } => {
                Tag::new(&command).with_rows(count as usize)
            }
            Outcome::Done { command, rows: None } => Tag::new(&command),
            Outcome::Deallocated(name) => {
                socket.portal_store().rm_statement(&name);
                Tag::new("DEALLOCATE")
            }
        };
        if let Some(zone) =
            client.variables.get("timezone").filter(|now| Some(now) != earlier_zone.as_ref())
        {
            socket
                .feed(Message::ParameterStatus(ParameterStatus::new("TimeZone".to_owned(), zone)))
                .await?;
        }
        socket.feed(Message::CommandComplete(tag.into())).await?;
        Ok(None)
    }
}

#[async_trait]
impl StartupHandler for State {
    async fn on_startup<C>(
        &self,
        socket: &mut C,
        message: PgWireFrontendMessage,
    ) -> PgWireResult<()>
    where
        C: ClientInfo + Sink<Message> + Unpin + Send + Sync,
        C::Error: Debug,
        PgWireError: From<C::Error>,
    {
        let outcome = match self.gate.tls() {
            Some(_) if !socket.is_secure() => {
                Err(errors::coded(NOT_AUTHORIZED, "the server accepts only TLS"))
            }
            _ => self.handshake.on_startup(socket, message).await,
        };
        if let Err(error) = outcome {
            let mut error = ErrorInfo::from(error);
            error.severity = "FATAL".to_owned();
            return Err(PgWireError::UserError(Box::new(error)));
        }
        if let PgWireConnectionState::ReadyForQuery = socket.state() {
            self.client.get_or_init(|| Client::new(&self.shared));
        }
        Ok(())
    }
}
