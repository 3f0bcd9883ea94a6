//! Keeps a build off the network, and notices when it tries to download something.
//!
//! CMake and git are given a proxy that refuses every request. Refusing alone would not do, since
//! a source may carry on without the file, and silently lose a feature.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::config::FILE_NAME;
use crate::toolchain::Environment;

pub struct Offline {
    requests: Mutex<Receiver<String>>,
}

impl Offline {
    /// Sets the proxy in `environment`. The proxy serves until the tool exits.
    pub fn enforce(environment: &mut Environment) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .context("cannot open a local port, which is how the build is kept from downloading")?;
        for name in ["http_proxy", "https_proxy", "all_proxy"] {
            environment.set(name, format!("http://{}", listener.local_addr()?));
        }
        // git's other protocols would go round the proxy.
        environment.set("GIT_ALLOW_PROTOCOL", "file:http:https");
        let (sender, requests) = mpsc::channel();
        // A client that hangs up has been refused all the same.
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let _ = refuse(client, &sender);
            }
        });
        Ok(Self { requests: Mutex::new(requests) })
    }

    /// Fails if anything asked the proxy since the last call.
    pub fn require_no_download(&self) -> Result<()> {
        let requests = self.requests.lock().expect("no holder can panic");
        let addresses = Vec::from_iter(BTreeSet::from_iter(requests.try_iter()));
        ensure!(
            addresses.is_empty(),
            "the source tried to download from {}, and a build may not; list the file under \
             [downloads] in {FILE_NAME} and name it in the leg, or turn that feature off",
            addresses.join(", ")
        );
        Ok(())
    }
}

/// A request starts like `GET http://host/file HTTP/1.1` or `CONNECT host:443 HTTP/1.1`.
fn refuse(mut stream: TcpStream, requests: &Sender<String>) -> io::Result<()> {
    stream.set_read_timeout(Some(Duration::from_secs(5)))?;
    let mut line = String::new();
    BufReader::new(&stream).read_line(&mut line)?;
    if let Some(address) = line.split(' ').nth(1) {
        // An error only says that the build is over.
        let _ = requests.send(address.to_owned());
    }
    stream.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
}
