# From the repository's root: docker build -f deploy/Dockerfile -t gpusoak .

FROM mambaorg/micromamba:2 AS build
USER root
ENV XDG_CACHE_HOME=/cache
WORKDIR /src
# The toolchain has a layer of its own, which a change to the sources leaves cached.
COPY deploy/toolchain deploy/toolchain.txt deploy/
RUN deploy/toolchain
COPY . .
RUN deploy/release

# The container runtime brings the driver. That leaves only cuBLASLt, whose version 12 runs on every driver from 525 on.
FROM ubuntu:24.04
# The Helm chart runs as this id. The package finds the user there already.
RUN groupadd --gid 19400 gpusoak \
    && useradd --uid 19400 --gid 19400 --no-create-home --home-dir /var/lib/gpusoak --shell /usr/sbin/nologin gpusoak
RUN --mount=from=build,target=/build \
    dpkg --path-include='/usr/share/doc/gpusoak*' --install /build/src/build-release/dist/gpusoak_*.deb \
    && cp -L /build/cache/gpusoak-toolchain/lib/libcublasLt.so.12 /usr/local/lib/ \
    && cp -r /build/cache/gpusoak-toolchain/licences/libcublas /usr/share/doc/gpusoak/licences/ \
    && ldconfig \
    && install -d -o gpusoak -g gpusoak /var/lib/gpusoak /var/cache/gpusoak
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 19400:19400
EXPOSE 19400
ENTRYPOINT ["gpusoak"]
CMD ["serve", "--config", "/etc/gpusoak/gpusoak.toml"]
