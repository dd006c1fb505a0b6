//! Answers one connection's messages.
//!
//! The library's own way to run a query would gather all of its rows first, and could not be cancelled
//! while those are computed. So the two messages that run one are answered here.

use std::fmt::Debug;
use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Field, SchemaRef};
use datafusion_postgres::pgwire;
use futures::{Sink, SinkExt};
use itertools::Itertools;
use parking_lot::Mutex;
use pgwire::api::auth::StartupHandler;
use pgwire::api::cancel::CancelHandler;
use pgwire::api::portal::{Format, Portal, PortalExecutionState};
use pgwire::api::query::{
    ExtendedQueryHandler, SimpleQueryHandler, send_partial_query_response, send_query_response,
    send_ready_for_query,
};
use pgwire::api::results::{
    DescribePortalResponse, DescribeStatementResponse, FieldInfo, QueryResponse, Response, Tag,
};
use pgwire::api::stmt::{QueryParser, StoredStatement};
use pgwire::api::store::{Entry, PortalStore};
use pgwire::api::{
    ClientInfo, ClientPortalStore, ConnectionHandle, DEFAULT_NAME, PgWireConnectionState,
    PgWireServerHandlers, Type,
};
use pgwire::error::{ErrorInfo, PgWireError, PgWireResult};
use pgwire::messages::extendedquery::Execute;
use pgwire::messages::response::{EmptyQueryResponse, TransactionStatus};
use pgwire::messages::simplequery::Query;
use pgwire::messages::startup::ParameterStatus;
use pgwire::messages::{PgWireBackendMessage as Message, PgWireFrontendMessage};

use super::client::{Client, Outcome, Step};
use super::errors::{self, CANCELLED, NOT_AUTHORIZED};
use super::login::{Gate, Handshake};
use super::{parameters, rows, variables};
use crate::{Session, script};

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

/// A statement that the protocol has prepared.
#[derive(Clone)]
pub struct Prepared {
    sql: String,
    /// What the client has been told of it, if it has asked.
    description: OnceLock<Description>,
}

#[derive(Clone)]
struct Description {
    parameters: Vec<Type>,
    columns: Option<SchemaRef>,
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
        handle: Option<Arc<ConnectionHandle>>,
    ) -> PgWireResult<impl Future<Output = PgWireError> + use<>> {
        let timeout = self.client()?.variables.timeout();
        let cancelled = handle.unwrap_or_default().start_query().await;
        Ok(async move {
            tokio::select! {
                Ok(()) = cancelled => PgWireError::QueryCanceled,
                () = tokio::time::sleep(timeout.unwrap_or(std::time::Duration::MAX)) => {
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

    async fn plan_portal(
        &self,
        portal: &Portal<Prepared>,
        store: &impl PortalStore,
    ) -> PgWireResult<Step> {
        let StoredStatement { statement, parameter_types, .. } = &*portal.statement;
        let description = statement.description.get();
        let types = match description {
            Some(told) => told.parameters.iter().cloned().map(Some).collect(),
            None => parameter_types.clone(),
        };
        let values = rows::values_of(portal, &types)?.into_iter().map(Some).collect();
        let step = self
            .client()?
            .plan(&statement.sql, values, |name| store.get_statement(name).is_some())
            .await;
        let step = step.map_err(|error| errors::of_statement(&error, &statement.sql, 0))?;
        let pg_types =
            |columns: &SchemaRef| columns.fields().iter().map(rows::pg_type).collect_vec();
        if description.is_some_and(|told| {
            told.columns.as_ref().map(pg_types) != step.columns().as_ref().map(pg_types)
        }) {
            // Drivers know this wording, and prepare the statement again.
            return Err(errors::coded("0A000", "cached plan must not change result type"));
        }
        Ok(step)
    }

    /// A parameter whose type the client has not `declared` gets the one that the statement implies, or else text.
    async fn describe(
        &self,
        sql: &str,
        declared: &[Option<Type>],
        store: &impl PortalStore,
    ) -> PgWireResult<Description> {
        let (client, failed) = (self.client()?, |error| errors::of_statement(&error, sql, 0));
        let plan = async |types: &[Option<Type>]| {
            let examples = types.iter().map(|known| parameters::example(known.as_ref()?)).collect();
            client.plan(sql, examples, |name| store.get_statement(name).is_some()).await
        };
        let mut types = declared
            .iter()
            .map(|known| known.clone().filter(|it| *it != Type::UNKNOWN))
            .collect_vec();
        types.resize(client.count_parameters(sql).map_err(failed)?, None);
        let mut step = plan(&types).await.map_err(failed)?;
        if types.contains(&None) {
            for (number, unknown) in (1..).zip(&mut types).filter(|(_, known)| known.is_none()) {
                let implied =
                    step.parameter_type(number).map(|implied| Field::new("", implied, true));
                *unknown =
                    Some(implied.map_or(Type::TEXT, |implied| rows::pg_type(&implied.into())));
            }
            step = plan(&types).await.unwrap_or(step);
        }
        Ok(Description {
            parameters: types.into_iter().flatten().collect(),
            columns: step.columns(),
        })
    }
}

fn describe_columns(columns: Option<SchemaRef>, format: &Format) -> PgWireResult<Vec<FieldInfo>> {
    columns.map_or(Ok(Vec::new()), |columns| rows::describe(&columns, format))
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

#[async_trait]
impl SimpleQueryHandler for State {
    async fn on_query<C>(&self, socket: &mut C, message: Query) -> PgWireResult<()>
    where
        C: ClientInfo + ClientPortalStore + Sink<Message> + Unpin + Send + Sync,
        C::PortalStore: PortalStore,
        C::Error: Debug,
        PgWireError: From<C::Error>,
    {
        let interruption =
            self.interruption(socket.session_extensions().get().as_deref().cloned()).await?;
        *self.described.lock() = None;
        tokio::select! {
            error = interruption => return Err(error),
            sent = SimpleQueryHandler::do_query(self, socket, &message.query) => drop(sent?),
        }
        let status = socket.transaction_status();
        send_ready_for_query(socket, status).await
    }

    /// It sends each statement's result before the next one runs, and so returns none.
    async fn do_query<C>(&self, socket: &mut C, text: &str) -> PgWireResult<Vec<Response>>
    where
        C: ClientInfo + ClientPortalStore + Sink<Message> + Unpin + Send + Sync,
        C::PortalStore: PortalStore,
        C::Error: Debug,
        PgWireError: From<C::Error>,
    {
        let (statements, mut start) = (script::split(text), 0);
        if statements.is_empty() {
            socket.feed(Message::EmptyQueryResponse(EmptyQueryResponse::new())).await?;
        }
        for script::Statement { sql, .. } in statements {
            start += text[start..].find(&sql).unwrap_or(0);
            let store = socket.portal_store();
            let step = self
                .client()?
                .plan(&sql, Vec::new(), |name| store.get_statement(name).is_some())
                .await;
            let step = step.map_err(|error| {
                errors::of_statement(&error, &sql, text[..start].chars().count())
            })?;
            if let Some(response) = self.run(socket, step, &Format::UnifiedText).await? {
                send_query_response(socket, response, true).await?;
            }
        }
        Ok(Vec::new())
    }
}

#[async_trait]
impl ExtendedQueryHandler for State {
    type Statement = Prepared;
    type QueryParser = Keeper;

    fn query_parser(&self) -> Arc<Keeper> {
        Arc::new(Keeper)
    }

    async fn do_describe_statement<C>(
        &self,
        socket: &mut C,
        stored: &StoredStatement<Prepared>,
    ) -> PgWireResult<DescribeStatementResponse>
    where
        C: ClientInfo + ClientPortalStore + Sink<Message> + Unpin + Send + Sync,
        C::PortalStore: PortalStore<Statement = Prepared>,
        C::Error: Debug,
        PgWireError: From<C::Error>,
    {
        let Prepared { sql, description } = &stored.statement;
        let found = self.describe(sql, &stored.parameter_types, socket.portal_store()).await?;
        let Description { parameters, columns } = description.get_or_init(|| found).clone();
        Ok(DescribeStatementResponse::new(
            parameters,
            describe_columns(columns, &Format::UnifiedText)?,
        ))
    }

    async fn do_describe_portal<C>(
        &self,
        socket: &mut C,
        portal: &Portal<Prepared>,
    ) -> PgWireResult<DescribePortalResponse>
    where
        C: ClientInfo + ClientPortalStore + Sink<Message> + Unpin + Send + Sync,
        C::PortalStore: PortalStore<Statement = Prepared>,
        C::Error: Debug,
        PgWireError: From<C::Error>,
    {
        let interruption =
            self.interruption(socket.session_extensions().get().as_deref().cloned()).await?;
        let step = tokio::select! {
            error = interruption => return Err(error),
            step = self.plan_portal(portal, socket.portal_store()) => step?,
        };
        let columns = describe_columns(step.columns(), &portal.result_column_format)?;
        *self.described.lock() = Some((Arc::downgrade(&portal.state), step));
        Ok(DescribePortalResponse::new(columns))
    }

    async fn on_execute<C>(&self, socket: &mut C, message: Execute) -> PgWireResult<()>
    where
        C: ClientInfo + ClientPortalStore + Sink<Message> + Unpin + Send + Sync,
        C::PortalStore: PortalStore<Statement = Prepared>,
        C::Error: Debug,
        PgWireError: From<C::Error>,
    {
        let interruption =
            self.interruption(socket.session_extensions().get().as_deref().cloned()).await?;
        let name = message.name.as_deref().unwrap_or(DEFAULT_NAME);
        let portal = match socket.portal_store().get_portal(name) {
            Some(Entry::Value(portal)) => portal,
            Some(Entry::Empty) => {
                return Ok(socket
                    .feed(Message::EmptyQueryResponse(EmptyQueryResponse::new()))
                    .await?);
            }
            None => return Err(PgWireError::PortalNotFound(name.to_owned())),
        };
        let most_rows = message.max_rows.max(0) as usize;
        let outcome = tokio::select! {
            error = interruption => Err(error),
            sent = ExtendedQueryHandler::do_query(self, socket, &portal, most_rows) => sent.map(drop),
        };
        outcome.inspect_err(|_| socket.portal_store().rm_portal(name))
    }

    /// It sends up to `most_rows` of the portal's rows, or all if that is 0, so what it returns means nothing.
    async fn do_query<C>(
        &self,
        socket: &mut C,
        portal: &Portal<Prepared>,
        most_rows: usize,
    ) -> PgWireResult<Response>
    where
        C: ClientInfo + ClientPortalStore + Sink<Message> + Unpin + Send + Sync,
        C::PortalStore: PortalStore<Statement = Prepared>,
        C::Error: Debug,
        PgWireError: From<C::Error>,
    {
        let mut state = portal.state.lock().await;
        if let PortalExecutionState::Initial = *state {
            let described = self.described.lock().take();
            let step =
                match described.filter(|(which, _)| which.ptr_eq(&Arc::downgrade(&portal.state))) {
                    Some((_, step)) => step,
                    None => self.plan_portal(portal, socket.portal_store()).await?,
                };
            let Some(response) = self.run(socket, step, &portal.result_column_format).await? else {
                *state = PortalExecutionState::Finished;
                return Ok(Response::EmptyQuery);
            };
            *state = PortalExecutionState::Suspended(response);
        }
        match &mut *state {
            PortalExecutionState::Suspended(response) => {
                if !send_partial_query_response(socket, response, most_rows).await? {
                    *state = PortalExecutionState::Finished;
                }
            }
            _ => {
                socket
                    .feed(Message::CommandComplete(Tag::new("SELECT").with_rows(0).into()))
                    .await?
            }
        }
        Ok(Response::EmptyQuery)
    }
}

/// Keeps a statement's text. It is planned only once its parameters have values, or a client asks about it.
pub struct Keeper;

#[async_trait]
impl QueryParser for Keeper {
    type Statement = Prepared;

    async fn parse_sql<C>(
        &self,
        _: &C,
        sql: &str,
        _: &[Option<Type>],
    ) -> PgWireResult<Option<Prepared>>
    where
        C: ClientInfo + Unpin + Send + Sync,
    {
        Ok(Some(Prepared { sql: sql.to_owned(), description: OnceLock::new() }))
    }

    fn get_parameter_types(&self, statement: &Prepared) -> PgWireResult<Vec<Type>> {
        Ok(statement.description.get().map(|told| told.parameters.clone()).unwrap_or_default())
    }

    fn get_result_schema(
        &self,
        statement: &Prepared,
        format: Option<&Format>,
    ) -> PgWireResult<Vec<FieldInfo>> {
        let columns = statement.description.get().and_then(|told| told.columns.clone());
        describe_columns(columns, format.unwrap_or(&Format::UnifiedText))
    }
}
