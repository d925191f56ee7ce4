# The one place that pins Deno. .ci/run reads the version from this line, since each release formats differently.
ARG BUILDER=docker.io/denoland/deno:debian-2.9.11
ARG BASE=docker.io/library/debian:12.11-slim

FROM ${BUILDER} AS build
WORKDIR /source
COPY . .
RUN deno task compile --unpacked

FROM ${BASE}
# Nextflow measures its tasks with ps.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends procps \
    && rm -rf /var/lib/apt/lists/* \
    && ln -s /opt/boldrank/boldrank /usr/local/bin/boldrank
COPY --from=build /source/dist/unpacked /source/LICENSE /opt/boldrank/
USER 65534:65534
# No entry point, since Nextflow starts bash.
CMD ["boldrank", "--help"]
