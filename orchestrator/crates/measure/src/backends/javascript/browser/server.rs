//! The server that a page talks to. It listens on loopback, and answers only below a secret path.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};

use anyhow::{Context, Result, anyhow};
use percent_encoding::percent_decode_str;

const MAX_HEAD_BYTES: u64 = 64 << 10;
/// Cross-origin isolation makes a page's clock fine-grained.
const HEADERS: &str = "Cross-Origin-Opener-Policy: same-origin\r\nCross-Origin-Embedder-Policy: require-corp\r\n\
    Referrer-Policy: no-referrer\r\nCache-Control: no-store\r\nConnection: close\r\n";
/// Below the secret path, a file is served at this and its own absolute path.
pub const FILES: &str = "files";

pub struct Server {
    pub address: SocketAddr,
    /// The URL of the secret folder, with its last slash.
    pub root: String,
    pub requests: Receiver<Request>,
    has_stopped: Arc<AtomicBool>,
}

pub struct Request {
    /// The decoded path below the secret folder.
    pub path: String,
    pub query: String,
    pub body: Vec<u8>,
    stream: TcpStream,
}

impl Server {
    pub fn start() -> Result<Self> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret)
            .map_err(|error| anyhow!("cannot get random bytes: {error}"))?;
        let secret = format!("/{:032x}/", u128::from_le_bytes(secret));
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on loopback")?;
        let ((sender, requests), address) = (channel(), listener.local_addr()?);
        let server = Self {
            address,
            root: format!("http://{address}{secret}"),
            requests,
            has_stopped: Arc::default(),
        };
        let has_stopped = Arc::clone(&server.has_stopped);
        std::thread::spawn(move || {
            for stream in
                listener.incoming().take_while(|_| !has_stopped.load(Ordering::SeqCst)).flatten()
            {
                let (secret, sender) = (secret.clone(), sender.clone());
                std::thread::spawn(move || receive(stream, &secret, &sender));
            }
        });
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.has_stopped.store(true, Ordering::SeqCst);
        // This wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

/// Reads a connection's one request. The browser has this server as its proxy too, so that whatever
/// it asks of the network is refused here.
fn receive(stream: TcpStream, secret: &str, requests: &Sender<Request>) -> Option<()> {
    let mut reader = BufReader::new(stream.try_clone().ok()?).take(MAX_HEAD_BYTES);
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        reader.read_until(b'\n', &mut head).ok().filter(|length| *length > 0)?;
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).ok()?;
    let mut request =
        Request { path: String::new(), query: String::new(), body: Vec::new(), stream };
    let Some(target) = parsed.path?.strip_prefix(secret) else {
        request.refuse();
        return None;
    };
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    (request.path, request.query) = (decoded(path), query.to_owned());
    let length =
        parsed.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    reader.set_limit(
        length.and_then(|header| str::from_utf8(header.value).ok()?.parse().ok()).unwrap_or(0),
    );
    reader.read_to_end(&mut request.body).ok()?;
    requests.send(request).ok()
}

pub fn decoded(url: &str) -> String {
    percent_decode_str(url).decode_utf8_lossy().into_owned()
}

impl Request {
    /// Answers with the type that the path's extension gives. A page that has gone needs no answer.
    pub fn answer(mut self, body: &[u8]) {
        let kind = mime_guess::from_path(&self.path).first_or_octet_stream();
        let head = format!(
            "HTTP/1.1 200 OK\r\n{HEADERS}Content-Type: {kind}\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        let _ = self.stream.write_all(&[head.as_bytes(), body].concat());
    }

    pub fn refuse(mut self) {
        let _ = write!(self.stream, "HTTP/1.1 404 Not Found\r\n{HEADERS}Content-Length: 0\r\n\r\n");
    }

    /// Whether the page has closed the connection of a request that was left unanswered.
    pub fn is_abandoned(&self) -> bool {
        let seen = self.stream.set_nonblocking(true).and_then(|()| self.stream.peek(&mut [0]));
        !seen.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// Answers with a file that is in one of `folders`, and is not hidden there.
    pub fn answer_from(self, folders: &[PathBuf]) {
        let path = Path::new(self.path.strip_prefix(FILES).unwrap_or_default());
        let is_plain = |part: Component| matches!(part, Component::Normal(name) if !name.as_encoded_bytes().starts_with(b"."));
        let is_in = |folder: &PathBuf| {
            path.strip_prefix(folder).is_ok_and(|inside| inside.components().all(is_plain))
        };
        match (path.is_file() && folders.iter().any(is_in)).then(|| std::fs::read(path)) {
            Some(Ok(bytes)) if self.query == "padded" => self.answer(&[b" ", &bytes[..]].concat()),
            Some(Ok(bytes)) => self.answer(&bytes),
            _ => self.refuse(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_runs_own_files_are_served_and_only_below_the_secret() {
        let outer = tempfile::tempdir().unwrap();
        let own = outer.path().join("own");
        std::fs::create_dir(&own).unwrap();
        for file in ["own/a b.mjs", "own/.env", "other"] {
            std::fs::write(outer.path().join(file), "contents").unwrap();
        }
        let server = Server::start().unwrap();
        let secret = server.root.strip_prefix(&format!("http://{}", server.address)).unwrap();
        let is_served = |folder: &str, file: &str| {
            let mut stream = TcpStream::connect(server.address).unwrap();
            write!(stream, "GET {folder}{FILES}{}/{file} HTTP/1.1\r\n\r\n", outer.path().display())
                .unwrap();
            if folder == secret {
                server.requests.recv().unwrap().answer_from(std::slice::from_ref(&own));
            }
            io::read_to_string(stream).unwrap().ends_with("contents")
        };
        assert!(server.address.ip().is_loopback() && is_served(secret, "own/a%20b.mjs"));
        for file in ["own/.env", "other", "own/../other", "own/%2e%2e/other"] {
            assert!(!is_served(secret, file), "{file}");
        }
        assert!(!is_served("/guess/", "own/a%20b.mjs"));
    }
}
