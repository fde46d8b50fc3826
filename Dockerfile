FROM rust:1.95-slim-trixie AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates ffmpeg \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home inspector \
    && install --directory --owner inspector --group inspector --mode 700 /data
COPY --from=build /source/target/release/inspector /usr/local/bin/inspector
USER 1000:1000
ENV INSPECTOR_DATA_DIR=/data INSPECTOR_LISTEN=0.0.0.0:8000
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["inspector"]
CMD ["serve"]
