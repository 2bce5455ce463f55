//! Someone's own server, to which a job delivers.

use std::io;

use axum::Router;
use axum::extract::{Request, State};
use axum::routing::post;
use serde_json::Value;

use crate::request::Call;
use crate::server::Server;
use crate::watched::Watched;

/// Each with its bearer token.
type Posts = Watched<Vec<(Option<String>, Value)>>;

pub struct FakeEndpoint {
    posts: Posts,
    server: Server,
}

impl FakeEndpoint {
    /// It takes any POST to its root, and answers 404 elsewhere.
    pub fn start() -> io::Result<Self> {
        let take = async |State(posts): State<Posts>, request: Request| {
            let call = Call::read(request).await;
            let token = call.credential("Bearer ").map(str::to_owned);
            posts.change(|posts| posts.push((token, call.arguments)));
        };
        let posts = Posts::default();
        let router = Router::new().route("/", post(take)).with_state(posts.clone());
        Ok(Self { server: Server::start(router)?, posts })
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The bearer token and the body of each.
    pub fn posts(&self) -> Vec<(Option<String>, Value)> {
        self.posts.read(Vec::clone)
    }
}
