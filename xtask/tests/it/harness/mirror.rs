//! A vendor's download site on loopback.

use std::collections::BTreeMap;
use std::io::{BufReader, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::fake_github::wire::{Request, Response, Server};

#[derive(Default)]
pub struct Site {
    /// By path, without the first slash.
    pub files: BTreeMap<String, Vec<u8>>,
    /// Paths whose next reply ends half-way.
    pub cut_once: Vec<String>,
    /// Each path that was asked for, and the offset that it was asked from.
    pub requests: Vec<(String, usize)>,
}

pub struct Mirror {
    site: Arc<Mutex<Site>>,
    server: Server,
}

impl Mirror {
    pub fn start() -> Self {
        let site = Arc::<Mutex<Site>>::default();
        let shared = Arc::clone(&site);
        Self { site, server: Server::start(move |stream| serve(&shared, stream)) }
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap()
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn add(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.site().files.insert(path.to_owned(), content.into());
    }

    /// Points a toolchain of the project at this site.
    pub fn serve_toolchain(&self, project: &super::Project, name: &str) {
        let start = format!("\n{name} = {{ ");
        project.edit("targets.toml", &start, &format!("{start}index = \"{}\", ", self.url()));
    }
}

fn serve(site: &Mutex<Site>, mut stream: TcpStream) -> std::io::Result<()> {
    let request = Request::read_head(&mut BufReader::new(&stream))?;
    let path = request.url.path()[1..].to_owned();
    let range =
        request.headers.get("range").map(|it| it.trim_matches(|c: char| !c.is_ascii_digit()));
    let offset = range.map_or(0, |digits| digits.parse().unwrap());
    let mut site = site.lock().unwrap();
    site.requests.push((path.clone(), offset));
    let Some(content) = site.files.get(&path) else { return Response::new(404, "").send(&stream) };
    let response = Response::new(if offset == 0 { 200 } else { 206 }, &content[offset..]);
    let is_cut = site.cut_once.pop_if(|cut| *cut == path).is_some();
    drop(site);
    let body = &response.body[..response.body.len() / if is_cut { 2 } else { 1 }];
    stream.write_all(&[response.head().as_bytes(), body].concat())
}
