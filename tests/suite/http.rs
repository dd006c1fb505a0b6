//! What the tests' HTTP servers share.

use std::io::Read;

use tiny_http::{HTTPVersion, Method, Request, Response};

/// Answers in HTTP/1.0, so that the client closes its connection. `tiny_http` may queue a new
/// connection behind one that is open, and a client that kept its own would starve the next.
pub fn respond(request: Request, response: Response<impl Read>) {
    let is_head = *request.method() == Method::Head;
    let mut client = request.into_writer();
    let sent = response.raw_print(&mut client, HTTPVersion(1, 0), &[], is_head, None);
    // The client may have gone.
    drop(sent.and_then(|()| client.flush()));
}
