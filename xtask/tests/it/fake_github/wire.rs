//! Just enough HTTP/1.1, on a bare socket so that a fault can cut it at any byte.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use reqwest::Url;
use serde_json::{Value, json};

pub struct Server {
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl Server {
    pub fn start(serve: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), stopped: Arc::default() };
        let stopped = Arc::clone(&server.stopped);
        thread::spawn(move || {
            let streams = listener.incoming().flatten();
            for stream in streams.take_while(|_| !stopped.load(Ordering::SeqCst)) {
                let serve = serve.clone();
                thread::spawn(move || serve(stream));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

pub struct Request {
    pub method: String,
    pub url: Url,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    /// Leaves the body unread.
    pub fn read_head(reader: &mut impl BufRead) -> io::Result<Self> {
        let lines = reader.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        let lines: Vec<String> = lines.collect::<io::Result<_>>()?;
        let (first, rest) = lines.split_first().ok_or(io::ErrorKind::UnexpectedEof)?;
        let [method, target, _version] = first.split(' ').collect::<Vec<_>>()[..] else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        let headers: BTreeMap<String, String> = (rest.iter().filter_map(|it| it.split_once(':')))
            .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
            .collect();
        let host = headers.get("host").ok_or(io::ErrorKind::InvalidData)?;
        let url = Url::parse(&format!("http://{host}{target}")).map_err(io::Error::other)?;
        Ok(Self { method: method.to_owned(), url, headers, body: Vec::new() })
    }

    pub fn content_length(&self) -> Option<usize> {
        self.headers.get("content-length")?.parse().ok()
    }

    pub fn segments(&self) -> Vec<&str> {
        self.url.path().split('/').skip(1).collect()
    }

    pub fn query(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

pub struct Response {
    pub status: u16,
    headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn json(status: u16, value: &Value) -> Self {
        Self::new(status, value.to_string()).header("Content-Type", "application/json")
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, &super::objects::error(json!({ "message": message })))
    }

    pub fn invalid(field: &str, code: &str) -> Self {
        let errors = json!([{ "field": field, "code": code }]);
        let fields = json!({ "message": "Validation Failed", "errors": errors });
        Self::json(422, &super::objects::error(fields))
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn head(&self) -> String {
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let (status, length) = (self.status, self.body.len());
        format!(
            "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n"
        )
    }

    pub fn send(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.write_all(&[self.head().as_bytes(), &self.body].concat())
    }
}
