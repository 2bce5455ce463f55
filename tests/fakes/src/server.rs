//! An HTTP server that can go away and come back on the same port.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::map_response_with_state;
use axum::response::Response;
use axum::serve::ListenerExt;
use parking_lot::Mutex;
use tokio::net::TcpSocket;
use tokio::task::JoinSet;

use crate::watched::PATIENCE;

const MAX_BODY_BYTES: usize = 64 * 1024 * 1024;

pub(crate) struct Server {
    router: Router,
    address: SocketAddr,
    /// Bound and never listening: while the server is down, connections are refused and no other
    /// test can be given the port.
    _reservation: TcpSocket,
    task: Mutex<JoinSet<io::Result<()>>>,
    keeps_connections: Arc<AtomicBool>,
}

fn bound_to(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseport(true)?;
    socket.bind(address)?;
    Ok(socket)
}

impl Server {
    pub(crate) fn start(router: Router) -> io::Result<Self> {
        let keeps_connections = Arc::<AtomicBool>::default();
        // With no connection kept alive, going down takes effect at the very next request.
        let hang_up = async |State(keeps): State<Arc<AtomicBool>>, mut response: Response| {
            if response.status() != StatusCode::SWITCHING_PROTOCOLS
                && !keeps.load(Ordering::Relaxed)
            {
                response
                    .headers_mut()
                    .insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            response
        };
        let router = router.layer(map_response_with_state(keeps_connections.clone(), hang_up));
        let router = router.layer(DefaultBodyLimit::max(MAX_BODY_BYTES));
        let reservation = bound_to((Ipv4Addr::LOCALHOST, 0).into())?;
        let address = reservation.local_addr()?;
        let server = Self {
            router,
            address,
            _reservation: reservation,
            task: Mutex::default(),
            keeps_connections,
        };
        server.come_up().map(|()| server)
    }

    pub(crate) fn keep_connections(&self) {
        self.keeps_connections.store(true, Ordering::Relaxed);
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(crate) fn come_up(&self) -> io::Result<()> {
        let listener =
            bound_to(self.address)?.listen(1_024)?.tap_io(|stream| drop(stream.set_nodelay(true)));
        self.task.lock().spawn(axum::serve(listener, self.router.clone()).into_future());
        Ok(())
    }

    pub(crate) async fn go_down(&self) {
        let mut task = std::mem::take(&mut *self.task.lock());
        task.shutdown().await;
    }
}

/// Makes the server close the connection before any of the response is written.
pub(crate) fn dropped_connection() -> Response {
    let failure =
        futures_util::stream::once(async { Err::<String, _>(io::Error::other("dropped")) });
    Response::new(Body::from_stream(failure))
}

/// For the calls that a platform makes to a webhook.
pub(crate) fn client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).timeout(PATIENCE).build()
}
