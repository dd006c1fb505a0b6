//! The simple protocol: one message with any number of statements, whose results are in text.

use std::fmt::Debug;

use async_trait::async_trait;
use datafusion_postgres::pgwire;
use futures::{Sink, SinkExt};
use pgwire::api::portal::Format;
use pgwire::api::query::{SimpleQueryHandler, send_query_response, send_ready_for_query};
use pgwire::api::results::Response;
use pgwire::api::store::PortalStore;
use pgwire::api::{ClientInfo, ClientPortalStore};
use pgwire::error::{PgWireError, PgWireResult};
use pgwire::messages::PgWireBackendMessage as Message;
use pgwire::messages::response::EmptyQueryResponse;
use pgwire::messages::simplequery::Query;

use super::State;
use crate::script;
use crate::server::errors;

#[async_trait]
impl SimpleQueryHandler for State {
    async fn on_query<C>(&self, socket: &mut C, message: Query) -> PgWireResult<()>
    where
        C: ClientInfo + ClientPortalStore + Sink<Message> + Unpin + Send + Sync,
        C::PortalStore: PortalStore,
        C::Error: Debug,
        PgWireError: From<C::Error>,
    {
        let interruption = self.interruption(socket.session_extensions()).await?;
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
