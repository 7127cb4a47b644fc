# Build the programs first, from the top of the repository:
#   CGO_ENABLED=0 GOOS=linux go build -o deploy/bin/ ./cmd/...
#   docker build -t toolrail deploy
# Whatever else is in deploy/bin goes on the PATH too, such as a kubectl to match your cluster.
ARG BASE=debian:trixie-slim
FROM ${BASE}

# Debian's names. For a base that has all that it needs, or has no apt, give an empty list.
ARG PACKAGES="ca-certificates git kubernetes-client tini"
RUN if [ -n "$PACKAGES" ]; then \
      apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $PACKAGES && rm -rf /var/lib/apt/lists/*; \
    fi && \
    mkdir -p /config /var/lib/toolrail && touch /config/toolrail.yaml && chown 65532:65532 /var/lib/toolrail

COPY bin/ /usr/local/bin/

USER 65532:65532
ENV HOME=/var/lib/toolrail TOOLRAIL_HOME=/var/lib/toolrail/state TOOLRAIL_CONFIG=/config/toolrail.yaml
WORKDIR /
EXPOSE 8013
# The first process inherits what commands and browsers leave behind, and Toolrail would not reap it.
ENTRYPOINT ["tini", "--", "toolrail"]
CMD ["serve", "--listen", ":8013"]
