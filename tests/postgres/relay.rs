//! A TCP relay in front of a server, which counts what passes and can cut or stall the connection.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use crate::server::Server;

pub struct Relay {
    pub url: String,
    passed: Arc<AtomicUsize>,
    is_woken: Arc<OnceLock<()>>,
}

/// What happens once the limit has been reached.
#[derive(Clone)]
enum Fault {
    Cut,
    StallUntil(Arc<OnceLock<()>>),
}

impl Relay {
    /// It cuts every connection once `limit` bytes have passed, in both directions together.
    pub fn to(server: &Server, limit: usize) -> Self {
        Self::start(server, limit, |_| Fault::Cut)
    }

    /// Once `limit` bytes have passed it stays connected and passes nothing, until it is woken.
    pub fn falling_asleep(server: &Server, limit: usize) -> Self {
        Self::start(server, limit, Fault::StallUntil)
    }

    pub fn wake(&self) {
        self.is_woken.set(()).unwrap();
    }

    fn start(server: &Server, limit: usize, fault: impl FnOnce(Arc<OnceLock<()>>) -> Fault) -> Self {
        let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.port);
        let relay = Self { url: url_at(&listener), passed: Arc::default(), is_woken: Arc::default() };
        let (passed, fault) = (Arc::clone(&relay.passed), fault(Arc::clone(&relay.is_woken)));
        std::thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
                for (from, to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                    let (passed, fault) = (Arc::clone(&passed), fault.clone());
                    std::thread::spawn(move || forward(from, to, &passed, limit, &fault));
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

fn forward(mut from: TcpStream, mut to: TcpStream, passed: &AtomicUsize, limit: usize, fault: &Fault) {
    let mut buffer = [0; 4096];
    to.set_nodelay(true).ok();
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        let mut allowed = limit.saturating_sub(passed.fetch_add(count, SeqCst)).min(count);
        if let Fault::StallUntil(is_woken) = fault
            && allowed < count
        {
            is_woken.wait();
            allowed = count;
        }
        if to.write_all(&buffer[..allowed]).is_err() || allowed < count {
            break;
        }
    }
    from.shutdown(Shutdown::Both).and(to.shutdown(Shutdown::Both)).ok();
}
