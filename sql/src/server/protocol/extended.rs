//! The extended protocol: a statement is prepared, bound to its parameters as a portal, described and run.

use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Field, SchemaRef};
use datafusion_postgres::pgwire;
use futures::{Sink, SinkExt};
use itertools::Itertools;
use pgwire::api::portal::{Format, Portal, PortalExecutionState};
use pgwire::api::query::{ExtendedQueryHandler, send_partial_query_response};
use pgwire::api::results::{
    DescribePortalResponse, DescribeStatementResponse, FieldInfo, Response, Tag,
};
use pgwire::api::stmt::{QueryParser, StoredStatement};
use pgwire::api::store::{Entry, PortalStore};
use pgwire::api::{ClientInfo, ClientPortalStore, DEFAULT_NAME, Type};
use pgwire::error::{PgWireError, PgWireResult};
use pgwire::messages::PgWireBackendMessage as Message;
use pgwire::messages::extendedquery::Execute;
use pgwire::messages::response::EmptyQueryResponse;

use super::State;
use crate::server::client::Step;
use crate::server::{errors, parameters, rows};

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

impl State {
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
        let interruption = self.interruption(socket.session_extensions()).await?;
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
        let interruption = self.interruption(socket.session_extensions()).await?;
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
