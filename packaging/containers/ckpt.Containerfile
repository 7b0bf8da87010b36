# An image of the command. After ci/portable, at the top of the sources:
#
#   docker build --file packaging/containers/ckpt.Containerfile --tag ckpt build-portable

FROM --platform=$BUILDPLATFORM debian:12-slim AS unpacked
ARG TARGETARCH
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates
COPY ckpt-*-linux-*.tar.gz /tarballs/
RUN arch=$(echo "$TARGETARCH" | sed 's/amd64/x86_64/; s/arm64/aarch64/') && mkdir /ckpt && \
    tar --extract --file /tarballs/ckpt-*-linux-"$arch".tar.gz --directory /ckpt --strip-components 1

FROM debian:12-slim
COPY --from=unpacked /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=unpacked /ckpt /usr/local
USER 65532:65532
ENTRYPOINT ["ckpt"]
