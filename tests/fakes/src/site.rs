//! A web site with the pages that a test gives it.

use std::collections::HashMap;
use std::io;

use axum::Router;
use axum::extract::State;
use axum::http::header::{CONTENT_TYPE, LOCATION};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};

use crate::server::Server;
use crate::watched::Watched;

#[derive(Clone, Debug)]
enum Page {
    Content(String, Vec<u8>),
    Redirect(String),
    Hang,
}

#[derive(Debug, Default)]
struct Site {
    pages: HashMap<String, Page>,
    visits: Vec<String>,
}

/// Each method that adds a page returns its URL. Any other path is a 404.
pub struct FakeSite {
    site: Watched<Site>,
    server: Server,
}

impl FakeSite {
    pub fn start() -> io::Result<Self> {
        let site = Watched::default();
        let router = Router::new().fallback(visit).with_state(site.clone());
        Ok(Self { server: Server::start(router)?, site })
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// With its port.
    pub fn host(&self) -> String {
        self.server.address().to_string()
    }

    pub fn page(&self, path: &str, content_type: &str, body: impl Into<Vec<u8>>) -> String {
        self.add(path, Page::Content(content_type.to_owned(), body.into()))
    }

    pub fn redirect(&self, path: &str, to: &str) -> String {
        self.add(path, Page::Redirect(to.to_owned()))
    }

    pub fn hang(&self, path: &str) -> String {
        self.add(path, Page::Hang)
    }

    /// The path of each request.
    pub fn visits(&self) -> Vec<String> {
        self.site.read(|site| site.visits.clone())
    }

    pub async fn go_down(&self) {
        self.server.go_down().await;
    }

    fn add(&self, path: &str, page: Page) -> String {
        self.site.change(|site| site.pages.insert(path.to_owned(), page));
        format!("{}{path}", self.url())
    }
}

async fn visit(State(site): State<Watched<Site>>, uri: Uri) -> Response {
    let page = site.change(|site| {
        site.visits.push(uri.path().to_owned());
        site.pages.get(uri.path()).cloned()
    });
    match page {
        Some(Page::Content(kind, body)) => ([(CONTENT_TYPE, kind)], body).into_response(),
        Some(Page::Redirect(to)) => (StatusCode::FOUND, [(LOCATION, to)]).into_response(),
        Some(Page::Hang) => std::future::pending().await,
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
