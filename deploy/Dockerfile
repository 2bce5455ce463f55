# UNTESTED: this file has never been built. From the repository's root:
#   docker build -f deploy/Dockerfile -t yabby .
#   docker run -d --init --stop-timeout 30 -v yabby:/var/lib/yabby --env-file keys.env yabby
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/yabby yabby \
    && install -d -o yabby -g yabby -m 700 /var/lib/yabby
COPY --from=build /source/target/release/yabby /usr/local/bin/yabby
USER 10001:10001
ENV YABBY_HOME=/var/lib/yabby
VOLUME /var/lib/yabby
HEALTHCHECK CMD ["yabby", "status"]
ENTRYPOINT ["yabby"]
CMD ["gateway"]
