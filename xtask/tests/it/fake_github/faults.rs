//! Serves one connection, and makes it go wrong in the way that the test has asked for.

use std::env;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::routes::{self, Route};
use super::state::SeenRequest;
use super::wire::{Request, Response};
use super::{Operation, State};

#[derive(Clone, Debug)]
pub enum Fault {
    /// This status and message, and no effect.
    NameTaken,
    Status(u16, &'static str),
    /// This status with a `Retry-After` of so many seconds.
    RetryAfter(u16, u64),
    /// A 403 for a used-up allowance that renews in so many seconds.
    AllowanceSpent(i64),
    /// The request takes effect, and a gateway answers 502 in HTML.
    BadGateway,
    /// An upload is answered with 502 and leaves a `starter` asset.
    Starter,
    /// An upload is answered with 201, but half of it was stored.
    Truncated,
    /// One bit of an upload or of a download changes on the way.
    Corrupted,
    /// The connection closes halfway through the request.
    Disconnected,
    /// The request takes effect, and the connection closes without a reply.
    LostReply,
    /// The request takes effect, and the connection closes halfway through the reply.
    CutReply,
    /// Halfway through the request, nothing more happens.
    Stall,
    /// [`Self::Stall`], and the test is asked to kill the client.
    KillDuring,
    /// The request takes effect, and the test is asked to kill the client before any reply.
    KillAfter,
}

pub fn serve(state: &Mutex<State>, stream: TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let mut request = Request::read_head(&mut reader)?;
    let route = Route::of(&request);
    let fault = note_and_choose(&mut state.lock().unwrap(), route.operation, &request);
    let stops_halfway =
        matches!(fault, Some(Fault::Disconnected | Fault::Stall | Fault::KillDuring));
    let length = request.content_length().unwrap_or(0);
    request.body = vec![0; if stops_halfway { length / 2 } else { length }];
    reader.read_exact(&mut request.body)?;
    let is_for_api = request.url.path().starts_with("/repos/");
    let exchange = (is_for_api && !stops_halfway).then(|| {
        let Request { method, url, headers, .. } = &request;
        let kind = headers.get("content-type");
        json!({ "method": method, "url": url.as_str(), "type": kind, "body": request.json() })
    });

    let response = {
        let mut state = state.lock().unwrap();
        state.wants_kill |= matches!(fault, Some(Fault::KillDuring | Fault::KillAfter));
        match &fault {
            Some(fault) => respond_badly(fault, &mut state, &route, request),
            None => Some(routes::respond(&mut state, &route, &request)),
        }
    };
    if let Some(mut exchange) = exchange {
        // A fault's reply is wrong on purpose.
        if let (None, Some(response)) = (&fault, &response) {
            exchange["status"] = response.status.into();
            exchange["reply"] = serde_json::from_slice(&response.body).unwrap_or_default();
        }
        keep(&exchange)?;
    }
    match (fault, response) {
        (Some(Fault::Stall | Fault::KillDuring | Fault::KillAfter), _) => {
            io::copy(&mut reader, &mut io::sink()).map(drop)
        }
        (Some(Fault::CutReply), Some(response)) => {
            let half = &response.body[..response.body.len() / 2];
            (&stream).write_all(&[response.head().as_bytes(), half].concat())
        }
        (Some(Fault::LostReply), _) | (_, None) => Ok(()),
        (_, Some(response)) => response.send(&stream),
    }
}

/// Adds a line to the file that `xtask/tests/github/exchanges.mjs` holds to GitHub's description.
fn keep(exchange: &Value) -> io::Result<()> {
    static ONE_WRITER: Mutex<()> = Mutex::new(());
    let Some(path) = env::var_os("EXCHANGES_FILE") else { return Ok(()) };
    let _turn = ONE_WRITER.lock().unwrap();
    let mut file = File::options().create(true).append(true).open(path)?;
    file.write_all(format!("{exchange}\n").as_bytes())
}

fn note_and_choose(state: &mut State, operation: Operation, request: &Request) -> Option<Fault> {
    state.requests.push(SeenRequest { operation, name: request.query("name"), at: Instant::now() });
    if let Some((_, meddle)) = state.meddling.take_if(|(awaited, _)| *awaited == operation) {
        meddle(state.releases.last_mut().unwrap());
    }
    if let Some(mut observer) = state.observer.take() {
        observer(state);
        state.observer = Some(observer);
    }
    let planned = state.planned_faults.extract_if(.., |(planned, _)| *planned == operation).next();
    planned.map(|(_, fault)| fault).or_else(|| state.choose_fault.as_mut()?(operation))
}

fn respond_badly(
    fault: &Fault,
    state: &mut State,
    route: &Route,
    mut request: Request,
) -> Option<Response> {
    let is_upload = route.operation == Operation::Upload;
    match *fault {
        Fault::NameTaken => return Some(Response::invalid("name", "already_exists")),
        Fault::Status(status, message) => return Some(Response::error(status, message)),
        Fault::RetryAfter(status, seconds) => {
            return Some(Response::error(status, "Slow down").header("Retry-After", seconds));
        }
        Fault::AllowanceSpent(seconds) => {
            let response = Response::error(403, "API rate limit exceeded");
            let response = response.header("x-ratelimit-remaining", 0);
            return Some(
                response.header("x-ratelimit-reset", Timestamp::now().as_second() + seconds),
            );
        }
        Fault::Disconnected | Fault::Stall | Fault::KillDuring if !is_upload => return None,
        // An upload that breaks off leaves a starter too.
        Fault::Starter | Fault::Disconnected | Fault::Stall | Fault::KillDuring if is_upload => {
            request.body.clear();
        }
        Fault::Truncated if is_upload => request.body.truncate(request.body.len() / 2),
        Fault::Corrupted if is_upload => request.body[0] ^= 1,
        _ => {}
    }
    let mut response = routes::respond(state, route, &request);
    match fault {
        Fault::Disconnected => return None,
        Fault::Starter | Fault::BadGateway => response = Response::new(502, "<h1>Bad Gateway</h1>"),
        Fault::Corrupted if route.operation == Operation::StorageDownload => response.body[0] ^= 1,
        _ => {}
    }
    Some(response)
}
