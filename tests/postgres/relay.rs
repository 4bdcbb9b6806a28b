//! A TCP relay in front of a server, which counts what passes and can cut the connection.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::server::Server;

pub struct Relay {
    pub url: String,
    passed: Arc<AtomicUsize>,
}

impl Relay {
    /// It cuts every connection once `limit` bytes have passed, in both directions together.
    pub fn to(server: &Server, limit: usize) -> Self {
        let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.port);
        let relay = Self { url: url_at(&listener), passed: Arc::default() };
        let passed = Arc::clone(&relay.passed);
        std::thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
                for (from, to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                    let passed = Arc::clone(&passed);
                    std::thread::spawn(move || forward(from, to, &passed, limit));
                }
            }
        });
        relay
    }

    pub fn bytes(&self) -> usize {
        self.passed.load(SeqCst)
    }
}

pub fn url_at(listener: &TcpListener) -> String {
    format!("postgres://admin@{}/postgres", listener.local_addr().unwrap())
}

fn forward(mut from: TcpStream, mut to: TcpStream, passed: &AtomicUsize, limit: usize) {
    let mut buffer = [0; 4096];
    to.set_nodelay(true).ok();
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        let allowed = limit.saturating_sub(passed.fetch_add(count, SeqCst)).min(count);
        if to.write_all(&buffer[..allowed]).is_err() || allowed < count {
            break;
        }
    }
    from.shutdown(Shutdown::Both).and(to.shutdown(Shutdown::Both)).ok();
}
